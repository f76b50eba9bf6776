import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import run

from violinid import ViolinidError
from violinid.core import fetch
from violinid.data.sources import download, jamendo
from violinid.networks import published


@pytest.fixture
def server(monkeypatch):
    """Serves ``files`` with ranges. A name in ``cut`` breaks off half-way once, and one in ``stalled`` hangs there."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name, first = self.path[1:], int(self.headers.get("Range", "bytes=0-")[6:-1])
            httpd.requests.append((name, first))
            if name not in httpd.files:
                return self.send_error(httpd.status)
            content = httpd.files[name][first:]
            self.send_response(206 if first else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            stalls, breaks = name in httpd.stalled, name in httpd.cut | httpd.stalled
            httpd.cut.discard(name)
            httpd.stalled.discard(name)
            self.wfile.write(content[: len(content) // 2] if breaks else content)
            if stalls:
                self.rfile.read(1)  # Until the client gives up.

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.cut, httpd.requests = {}, set(), []
        httpd.stalled, httpd.status = set(), 404
        for name in ("MTAT_URL", "JAMENDO_AUDIO_URL", "JAMENDO_LISTS_URL", "ARTIST20_URL", "GITHUB_URL"):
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


def test_etudes_come_from_both_repositories(server, tmp_path):
    names = ["violin-etudes-3dd/f0/Kreutzer/No02/a.RESYN.csv", "violin-transcription-17e/dataset/Kayser/a.mid"]
    commits = download.ETUDES_COMMITS.items()
    server.files = {
        f"{repository}/archive/{commit}.tar.gz": gzip.compress(tar_of(name))
        for (repository, commit), name in zip(commits, names, strict=True)
    }
    assert "AGPL-3.0" in run("download", "etudes", "--to", tmp_path, status=1).out
    for _ in range(2):
        assert "train model=contour data=etudes" in run("download", "etudes", "--to", tmp_path, "--yes").out
    assert [(tmp_path / name).read_bytes() for name in names] == [b"audio"] * 2
    assert len(server.requests) == 2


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


def test_a_stalled_transfer_carries_on_by_itself(server, tmp_path, monkeypatch):
    monkeypatch.setattr(fetch, "STALL_SECONDS", 0.3)
    server.files, server.stalled = {"file": bytes(range(200))}, {"file"}
    fetch.fetch(f"{download.MTAT_URL}/file", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == bytes(range(200))
    assert server.requests[-1] == ("file", 100)


@pytest.mark.parametrize(("status", "tries"), [(403, 1), (404, 1), (503, 4)])
def test_a_refusal_gives_its_status_and_the_manual_route_which_works(status, tries, server, tmp_path, monkeypatch):
    monkeypatch.setattr(fetch, "PAUSES_SECONDS", (0, 0, 0))
    server.status, archive = status, tmp_path / "archives/artist20-mp3s-32k.tgz"
    outcome = run("download", "artist20", "--to", tmp_path, "--yes", status=1)
    assert f" {status}" in outcome.err and f"put it at {archive}" in outcome.err
    assert "on request, and our address for it is unconfirmed" in outcome.out
    archive.write_bytes(tar_of("artist20/a.mp3"))
    run("download", "artist20", "--to", tmp_path, "--yes")
    assert ((tmp_path / "artist20/a.mp3").read_bytes(), len(server.requests)) == (b"audio", tries)


def test_a_bad_copy_is_replaced(server, tmp_path, monkeypatch):
    monkeypatch.setenv("VIOLINID_CACHE", str(tmp_path))
    monkeypatch.setitem(published.BLOB_HASHES, "mtat/hcnn", "ce013625030ba8dba906f756967f9e9ca394464a")
    server.files = {"mtat/hcnn/best_model.pth": b"hello\n", "list": b"rows"}
    (tmp_path / "weights/mtat/hcnn").mkdir(parents=True)
    for name in ("best_model.pth", "best_model.pth.partial"):
        (tmp_path / "weights/mtat/hcnn" / name).write_text("bad")
    assert published.published_file("mtat", "harmonic_cnn").read_bytes() == b"hello\n"
    (tmp_path / "list").write_text("<!DOCTYPE html>Please log in")
    fetch.fetch(f"{download.MTAT_URL}/list", tmp_path / "list")
    assert (tmp_path / "list").read_text() == "rows"
