import csv

import pytest
from curve_files import write_curve, write_midi
from helpers import results, run

from violinid import ViolinidError
from violinid.data.sources import etudes

TABLES, MIDI = "violin-etudes-3dd/f0", "violin-transcription-17e/dataset"


@pytest.fixture(scope="module")
def published_layout(tmp_path_factory):
    """Synthetic curves under the publishers' names. Player 03's one video holds all the studies."""
    root = tmp_path_factory.mktemp("etudes")
    for number in range(1, 6):
        folder = root / TABLES / "KayserOp20" / f"No0{number}"
        write_curve(folder / f"01_video-a{number:03}00000015.RESYN.csv", "ann", number, 8)
        write_curve(folder / f"03one_video_b0{number}000{number}15.RESYN.csv", "bo", number, 8)
        for name in (
            f"Kayser/Kayser_Op20-0{number}_BochanKang__video-a",
            f"Paganini/Paganini_Op01-0{number}-a_Solo_x_video-",
        ):
            path = root / MIDI / f"{name}{number:03}-0000-0005.mid"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_midi(path, ([(0, 5, 60 + number)], [(0, 100 + len(name))], []))
    return root


def test_one_player_in_both_sets_is_one_class_and_pieces_and_videos_stay_on_one_side(published_layout):
    corpus = etudes.read(published_layout, 0, ["Paganini"])
    assert corpus.task.classes == ["03", "BochanKang"]
    assert [len(part.paths) for part in corpus.parts.values()] == [9, 2, 2]
    assert [len(set(part.pieces)) for part in corpus.parts.values()] == [3, 1, 1]
    assert len({piece for part in corpus.parts.values() for piece in part.pieces}) == 5
    assert ["one_video_b" in path for path in corpus.skipped] == [True, True]


def test_players_are_left_out_by_number_name_or_book(published_layout):
    assert etudes.read(published_layout, 0).task.classes == ["03", "BochanKang", "Solo"]
    assert etudes.read(published_layout, 0, [1]).task.classes == ["03", "Solo"]
    assert etudes.read(published_layout, 0, ["Solo"]).task.classes == ["03", "BochanKang"]
    with pytest.raises(ViolinidError, match="no player or book"):
        etudes.read(published_layout, 0, ["Nobody"])
    with pytest.raises(ViolinidError, match="needs two players"):
        etudes.read(published_layout, 0, ["Kayser"])


@pytest.mark.parametrize("objective", ["NameThePlayer", "SamePassage"])
def test_contour_pretrains_on_the_etudes(published_layout, objective, tmp_path):
    source = "data=etudes", f"data.path={published_layout}", "data.without=[Paganini]", f"checkpoints={tmp_path}/kept"
    chosen = f"training.objective._target_=violinid.training.curve_objectives.{objective}"
    run("train", "model=contour", *source, chosen, "training.epochs=1", "--out", tmp_path / "run")
    assert results(tmp_path / "run")["coverage"]["train"] == {"used": 9, "listed": 9}
    assert results(tmp_path / "run")["split"]["by"] == "piece"


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("model=musicnn", "Use model=contour"),
        ("augment.room=1", "for sound"),
        ("trainer.precision=bf16-true", "16 bits"),
    ],
)
def test_what_cannot_work_on_curves_is_refused(published_layout, setting, cause, tmp_path):
    arguments = ["model=contour"] * ("model=" not in setting) + [
        "data=etudes",
        f"data.path={published_layout}",
        setting,
    ]
    assert cause in run("train", *arguments, "--out", tmp_path, status=1).err


def test_every_published_name_of_a_table_is_understood(real_data):
    for row in csv.DictReader((real_data / "etudes" / "f0_index.csv").read_text().splitlines()):
        match = etudes.TABLE.search(row["file"])
        assert (match["player"], match["video"]) == (row["performer"], row["video"])
        assert etudes.SAME_PLAYER.get(row["performer"], "") == row["name_in_midi"]
