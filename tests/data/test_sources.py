"""The source sets, from their real lists, and their downloads, from a local server."""

import ast
import os
import pickle
import shutil

import numpy as np
import pytest
from helpers import QUICK_NETWORK, results, run, write_noise

from violinid import ViolinidError
from violinid.core.tags import TAGS
from violinid.data.sources import artist20, jamendo, msd, mtat
from violinid.data.sources.pickles import read_pickle


def plant(root, names):
    """The same small audio file under every name."""
    for number, name in enumerate(names):
        if number % 30_000 == 0:  # File systems limit the links to one file.
            seed = write_noise(root / f".seed{number}.mp3", 0.2)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(seed, root / name)


def sizes(corpus):
    return [len(part.paths) for part in corpus.parts.values()]


def write_mtat_annotations(root, clips):
    """``clips`` are (id, path, tags). The columns are in another order than ours, among others, as in the real file."""
    columns = ["no voice", "singer", "duet", *sorted(set(TAGS["mtat"]) - {"no voice"})]
    rows = [
        ["clip_id", *columns, "mp3_path"],
        *([clip, *(int(tag in tags) for tag in columns), path] for clip, path, tags in clips),
    ]
    (root / "annotations_final.csv").write_text("".join("\t".join(f'"{cell}"' for cell in row) + "\n" for row in rows))


def test_jamendo(real_data, tmp_path):
    lists = [shutil.copy(path, tmp_path) for path in (real_data / "sources/jamendo").glob("*.tsv")]
    plant(
        tmp_path,
        [
            line.split("\t")[3].replace(".mp3", ".low.mp3")
            for path in lists
            for line in (tmp_path / path).read_text().splitlines()[1:]
        ],
    )
    corpus = jamendo.read(tmp_path, 0)
    assert sizes(corpus) == [32_136, 10_888, 11_356]
    assert corpus.task.classes == sorted(corpus.task.classes)
    assert corpus.parts["train"].paths[0].endswith("41/241.low.mp3")
    assert np.array(corpus.task.classes)[corpus.parts["train"].targets[0]].tolist() == ["genre---rock"]


def test_mtat_gives_wons_split(real_data, tmp_path):
    folder = real_data / "sources/mtat"
    paths = dict(line.split("\t") for line in (folder / "index_mtt.tsv").read_text().splitlines())
    order = ast.literal_eval((folder / "output_labels_mtt.txt").read_text().partition("=")[2].strip())
    vectors = [
        line.split("\t")
        for name in ("val", "test")
        for line in (folder / f"{name}_gt_mtt.tsv").read_text().splitlines()
    ]
    tags = {
        clip: {tag for tag, value in zip(order, ast.literal_eval(vector), strict=True) if value}
        for clip, vector in vectors
    }
    write_mtat_annotations(tmp_path, [(clip, path, tags.get(clip, {"guitar"})) for clip, path in paths.items()])
    plant(tmp_path / "mp3", paths.values())
    corpus = mtat.read(tmp_path, 0)
    assert sizes(corpus) == [
        18_706,
        1_529,
        4_332,
    ]  # The real training tags are not at hand, so all those clips have one.
    for side in ("valid", "test"):
        wons = {entry.split("\t")[1] for entry in np.load(folder / f"{side}.npy")}
        assert {path.partition("/mp3/")[2] for path in corpus.parts[side].paths} == wons


def test_msd_in_both_layouts(real_data, tmp_path):
    folder = shutil.copytree(real_data / "sources/msd", tmp_path / "split", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    tracks, digital = ((folder / f"test_x_{kind}_id.txt").read_text().split() for kind in ("msd", "7d"))
    plant(
        tmp_path,
        [f"{'/'.join(track[2:5])}/{track}.mp3" for track in tracks[:100]]
        + [f"{each[0]}/{each[1]}/{each}.clip.mp3" for each in digital[100:]],
    )
    corpus = msd.read(tmp_path, 0)
    assert len(corpus.parts["test"].paths) == 28_435
    assert corpus.task.classes == (folder / "50tagList.txt").read_text().splitlines()
    assert np.array_equal(corpus.parts["test"].targets[0], np.load(folder / "test_y.npy")[0])


def test_artist20_splits_by_album_reproducibly(real_data, tmp_path):
    plant(
        tmp_path / "artist20/mp3s-32k",
        [f"{line}.mp3" for line in (real_data / "sources/artist20/all.list").read_text().splitlines()],
    )
    corpus = artist20.read(tmp_path, 0)
    albums = [{path.rpartition("/")[0] for path in part.paths} for part in corpus.parts.values()]
    assert sum(sizes(corpus)) == 1_413
    assert ([len(side) for side in albums], len(set().union(*albums))) == ([80, 20, 20], 120)
    shutil.copyfile(real_data / "sources/artist20/all.list", tmp_path / "all.list")
    assert (
        corpus.parts["test"].paths
        == artist20.read(tmp_path, 0).parts["test"].paths
        != artist20.read(tmp_path, 1).parts["test"].paths
    )


def test_a_pickle_gives_arrays_but_runs_nothing(tmp_path):
    (tmp_path / "tags.cP").write_bytes(pickle.dumps({"TR": np.ones((50, 1))}, 0))
    assert read_pickle(tmp_path / "tags.cP")["TR"].sum() == 50
    (tmp_path / "code.cP").write_text(f"cos\nmkdir\n(S'{tmp_path}/ran'\ntR.")
    with pytest.raises(ViolinidError, match=r"os\.mkdir"):
        read_pickle(tmp_path / "code.cP")
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def small_mtat(tmp_path):
    names = ["0/a", "1/b", "2/corrupt", "3/short", "4/absent", "5/cut", "c/c", "d/d", "e/e"]
    for number, name in enumerate(names):
        if "absent" not in name:
            write_noise(tmp_path / f"mtat/{name}.mp3", 0.5 if "short" in name else 5.5, number)
    (tmp_path / "mtat/2/corrupt.mp3").write_bytes(b"")
    os.truncate(tmp_path / "mtat/5/cut.mp3", 4000)
    write_mtat_annotations(
        tmp_path / "mtat",
        [(number, f"{name}.mp3", {"slow", ["violin", "rock"][number % 2]}) for number, name in enumerate(names)],
    )
    return tmp_path / "mtat"


@pytest.mark.parametrize("cache", ["true", "false"])
def test_harmonic_cnn_pretrains_on_a_partial_mtat(cache, small_mtat, monkeypatch, tmp_path):
    monkeypatch.setenv("VIOLINID_DATA", str(tmp_path))
    monkeypatch.setenv("VIOLINID_CACHE", str(tmp_path / "cache"))
    outcome = run(
        "train",
        "model=harmonic_cnn",
        "data=mtat",
        f"data.cache={cache}",
        "training.epochs=1",
        f"hydra.run.dir={tmp_path}/run",
    )
    found = results(tmp_path / "run")
    assert "2 of 6 train tracks" in outcome.err
    assert sorted(name.rpartition("/")[2] for name in found["skipped"]) == ["corrupt.mp3", "cut.mp3", "short.mp3"]
    assert sorted(found["tags"]) == ["rock", "violin"]
    assert "slow" in found["tags_without_auc"]
    assert (tmp_path / "cache").exists() == (cache == "true")


def test_a_split_is_never_silently_emptied(small_mtat):
    (small_mtat / "c/c.mp3").write_text("broken")
    assert (
        "None of the valid tracks" in run("train", "data=mtat", f"data.path={small_mtat}", *QUICK_NETWORK, status=1).err
    )
