"""The source sets, from their real lists, and their downloads, from a local server."""

import ast
import hashlib
import io
import os
import pickle
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from helpers import QUICK_NETWORK, results, run, write_noise

from violinid import ViolinidError
from violinid.core.tags import TAGS
from violinid.data.sources import artist20, download, jamendo, msd, mtat
from violinid.data.sources.pickles import read_pickle
from violinid.networks import published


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


@pytest.fixture
def server(monkeypatch):
    """Serves ``files`` with ranges. A name in ``cut`` breaks off half-way, once."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name, first = self.path[1:], int(self.headers.get("Range", "bytes=0-")[6:-1])
            httpd.requests.append((name, first))
            if name not in httpd.files:
                return self.send_error(404)
            content = httpd.files[name][first:]
            self.send_response(206 if first else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if name in httpd.cut else content)
            httpd.cut.discard(name)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.cut, httpd.requests = {}, set(), []
        for name in ("MTAT_URL", "JAMENDO_AUDIO_URL", "JAMENDO_LISTS_URL", "ARTIST20_URL"):
            monkeypatch.setattr(download, name, f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setattr(published, "URL", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def tar_of(name):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        member = tarfile.TarInfo(name)
        member.size = 5
        tar.addfile(member, io.BytesIO(b"audio"))
    return content.getvalue()


def test_mtat_download_asks_first_resumes_and_joins_its_parts(server, tmp_path):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("f/clip.mp3", b"x" * 900)
    server.files = {
        f"mp3.zip.00{number + 1}": content.getvalue()[400 * number : 400 * number + 400] for number in range(3)
    }
    server.files["annotations_final.csv"], server.cut = b"table", {"mp3.zip.002"}
    assert "CC BY-NC-SA 3.0" in run("download", "mtat", "--to", tmp_path, status=1).out
    assert server.requests == []
    assert "again to carry on" in run("download", "mtat", "--to", tmp_path, "--yes", status=1).err
    for _ in range(2):
        run("download", "mtat", "--to", tmp_path, "--yes")
    assert server.requests[3:] == [("mp3.zip.002", 200), ("mp3.zip.003", 0)]
    assert (tmp_path / "f/clip.mp3").read_bytes() == b"x" * 900


def test_jamendo_download_checks_hashes(server, tmp_path):
    good, name = tar_of("00/100.low.mp3"), "raw_30s_audio-low-00.tar"
    server.files = {f"splits/split-0/{each}": b"list" for each in jamendo.LISTS.values()}
    server.files["download/raw_30s_audio-low_sha256_tars.txt"] = f"{hashlib.sha256(good).hexdigest()} {name}\n".encode()
    server.files[f"audio-low/{name}"] = tar_of("00/other.mp3")
    assert "hash" in run("download", "jamendo", "--to", tmp_path, "--yes", status=1).err
    server.files[f"audio-low/{name}"] = good
    run("download", "jamendo", "--to", tmp_path, "--yes")
    assert [path.name for path in (tmp_path / "00").iterdir()] == ["100.low.mp3"]


def test_an_archive_cannot_write_outside_its_folder(server, tmp_path):
    server.files = {"artist20-mp3s-32k.tgz": tar_of("../outside")}
    assert "unsafe" in run("download", "artist20", "--to", tmp_path / "set", "--yes", status=1).err
    assert not (tmp_path / "outside").exists()


def test_msd_says_what_to_bring():
    assert "filtered_list_train.cP" in run("download", "msd", status=1).err


def test_weights_are_fetched_once_and_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("VIOLINID_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("VIOLINID_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setitem(
        published.BLOB_HASHES, "mtat/hcnn", "ce013625030ba8dba906f756967f9e9ca394464a"
    )  # git's for "hello\n".
    with pytest.raises(ViolinidError, match=f"put it at {tmp_path}/weights/mtat/hcnn/best_model.pth"):
        published.published_file("mtat", "harmonic_cnn")
    server.files["mtat/hcnn/best_model.pth"] = b"tampered"
    with pytest.raises(ViolinidError, match="hash"):
        published.published_file("mtat", "harmonic_cnn")
    server.files["mtat/hcnn/best_model.pth"] = b"hello\n"
    assert [published.published_file("mtat", "harmonic_cnn").read_bytes() for _ in range(2)] == [b"hello\n"] * 2
    assert len(server.requests) == 3
    with pytest.raises(ViolinidError, match="No mtat weights were published for short_chunk_cnn"):
        published.published_file("mtat", "short_chunk_cnn")
