"""The command that trains the detector and the separator, and its material."""

import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from violinid.analysis import pitch, shipped
from violinid.audio.composer import Note
from violinid.core.tensor_files import load_tensors
from violinid.data.rendering import samplers, synthesis
from violinid.data.rendering.lines import Line
from violinid.data.rendering.scenes import CONCERT, mix_scene
from violinid.data.rendering.stems import FRAMES, Stems
from violinid.runs import rendered

CURVE = np.r_[np.repeat([69.0, 72, 76, 74], 40), np.full(60, np.nan)]
SOUNDFONT = Path("/usr/share/sounds", samplers.SOUNDFONTS[-1])


@pytest.fixture(scope="module")
def stems():
    rng = np.random.default_rng(0)
    line = Line.from_curve(CURVE, FRAMES, 1, rng)
    violin, wind = synthesis.violin(line, rng), synthesis.wind(line.moved(50, 80, 60), rng)
    banks = {field.name: wind[None] for field in fields(Stems)}
    return Stems(**banks | {"violin": violin[None], "playing": line.sounding[None]})


@pytest.mark.parametrize("instrument", [synthesis.violin, synthesis.wind, synthesis.section])
def test_a_curve_is_played_at_its_pitch(instrument):
    rng = np.random.default_rng(1)
    line = Line.from_curve(CURVE, 300, 1, rng)
    track = pitch.track_pitch(instrument(line, rng))
    assert np.mean(np.abs(track.midi[:300] - line.midi)[line.sounding] < 0.5) > 0.8


@pytest.mark.skipif(not (shutil.which("fluidsynth") and SOUNDFONT.exists()), reason="needs FluidSynth")
def test_sampled_pieces_keep_their_place_and_their_bends():
    pieces = [[samplers.Part(73, [Note(0.5, 0.5, 72, 0.8)], np.array([bend]))] for bend in (0, 1.0)]
    for samples, midi in zip(samplers.sampled(pieces, 2, SOUNDFONT), (72, 73), strict=True):
        track = pitch.track_pitch(samples)
        assert np.median(track.midi[60:95]) == pytest.approx(midi, abs=0.25)
        assert track.level[:45].max() < track.level[60:95].min() - 30


def test_scenes_are_labelled_by_what_is_in_them(stems):
    scenes = [mix_scene(stems, 200, CONCERT, np.random.default_rng(seed)) for seed in range(30)]
    assert {(bool(scene.violin.any()), bool((scene.playing == 1).any())) for scene in scenes} >= {(1, 1), (0, 0)}
    for scene in scenes:
        assert scene.violin.any() or not scene.playing.any()
        if (scene.accompanied == 1).mean() > 0.5:
            assert np.square(scene.mixture - scene.violin).sum() > 0.01 * np.square(scene.violin).sum()


def test_the_command_writes_weights_like_the_shipped_ones(stems, tmp_path):
    (tmp_path / "stems_4").mkdir()
    for name, bank in vars(stems).items():
        np.save(tmp_path / f"stems_4/{name}.npy", bank)
    rendered.main(["no_etudes", "--out", str(tmp_path), "--scale", "0.005"])
    for name in (path.stem for path in shipped.FOLDER.glob("*.pt")):
        made, sent = (load_tensors(folder / f"{name}.pt") for folder in (tmp_path, shipped.FOLDER))
        assert {key: each.shape for key, each in made.items()} == {key: each.shape for key, each in sent.items()}
        assert all(each.isfinite().all() for each in made.values())


def test_missing_etudes_are_explained(tmp_path, capsys):
    with pytest.raises(SystemExit):
        rendered.main([str(tmp_path), "--out", str(tmp_path)])
    assert "download etudes" in capsys.readouterr().err
