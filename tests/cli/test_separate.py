import numpy as np
import pytest
import soundfile
from helpers import json_lines, run, write_noise

from violinid.audio import decode
from violinid.audio.accompanist import accompany
from violinid.audio.acoustics import at_level
from violinid.data.synth import RATE, Piece, Player, perform


@pytest.fixture
def duet(tmp_path):
    rng = np.random.default_rng(0)
    violin = perform(Player(), Piece.compose(8, rng, lowest=62), rng).samples / 2
    soundfile.write(tmp_path / "duet.flac", violin + at_level(accompany(len(violin), RATE, rng), violin, 0), RATE)
    return tmp_path / "duet.flac", violin


def test_the_stems_add_up_and_one_is_the_violin(duet, tmp_path):
    path, truth = duet
    run("separate", path, "--out", tmp_path / "out")
    (violin, rate), (rest, _) = (soundfile.read(tmp_path / f"out/duet.{name}.wav") for name in ("violin", "rest"))
    assert rate == RATE
    np.testing.assert_allclose(violin + rest, decode.read(path, RATE), atol=1e-6)
    assert np.square(violin - truth).sum() < 0.2 * np.square(truth).sum()


def test_only_its_own_stems_are_replaced(duet, tmp_path):
    mine = write_noise(tmp_path / "out/duet.rest.wav")
    before = mine.read_bytes()
    assert "--force" in run("separate", duet[0], "--out", tmp_path / "out", status=1).err
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [before]
    run("separate", duet[0], "--out", tmp_path / "out", "--force")
    run("separate", duet[0], "--out", tmp_path / "out")
    assert (
        "input"
        in run(
            "separate",
            duet[0],
            tmp_path / "duet.flac",
            write_noise(tmp_path / "duet.violin.wav"),
            "--out",
            tmp_path,
            "--force",
            status=1,
        ).err
    )


def test_takes_of_one_name_keep_apart(duet, tmp_path):
    soundfile.write(tmp_path / "duet.wav", duet[1], RATE)
    run("separate", duet[0], tmp_path / "duet.wav", "--out", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").glob("*.violin.wav")) == [
        "duet.flac.violin.wav",
        "duet.wav.violin.wav",
    ]


def test_without_a_violin_nothing_is_written_until_regions_are_given(tmp_path):
    noise = write_noise(tmp_path / "noise.wav")
    assert "--regions" in run("separate", noise, "--out", tmp_path / "out", status=1).err
    assert not list(tmp_path.glob("out/*"))
    (tmp_path / "marks.txt").write_text("0.2\t0.8\tviolin\n")
    assert "0.6 s" in run("separate", noise, "--out", tmp_path / "out", "--regions", tmp_path / "marks.txt").out


def test_identify_names_regions_where_it_finds_little_or_nothing(fusion_run, players, tmp_path):
    take = players / "unseen/ann.flac"
    samples, rate = soundfile.read(take)
    soundfile.write(tmp_path / "little.wav", np.pad(samples, (0, 5 * len(samples))), rate)
    takes = take, tmp_path / "little.wav", write_noise(tmp_path / "nothing.wav")
    answers = json_lines(run("identify", fusion_run, *takes, "--json"))
    assert ["--regions" in " ".join(answer["remarks"]) for answer in answers] == [False, True, True]
    assert answers[1]["seconds_used"] == pytest.approx(answers[0]["seconds_used"], abs=0.2)
