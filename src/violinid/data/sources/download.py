"""Fetching and unpacking the source sets that are public."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from violinid.core.fetch import fetch
from violinid.core.files import read_text, replacing, sha256, write_text
from violinid.core.parallel import progress
from violinid.data.sources.archives import unpack

MTAT_URL = "https://mirg.city.ac.uk/datasets/magnatagatune"
JAMENDO_AUDIO_URL = "https://cdn.freesound.org/mtg-jamendo/raw_30s"
JAMENDO_LISTS_URL = "https://raw.githubusercontent.com/MTG/mtg-jamendo-dataset/master/data"
ARTIST20_URL = "https://labrosa.ee.columbia.edu/projects/artistid"
GITHUB_URL = "https://github.com"
ETUDES_COMMITS = {
    "nctamer/violin-etudes": "3ddd92a1eef6415548aab228ff7040f3fd244daa",
    "MTG/violin-transcription": "17e198cad1f355c566a26a6d58ee0559fd198ffa",
}


def _install(folder: Path, name: str, obtain: Callable[[Path], None], force: bool) -> None:
    """Obtain and unpack one archive, unless an earlier run finished with it."""
    archive, done = folder / "archives" / name, folder / "archives" / f"{name}.unpacked"
    if not done.exists():
        obtain(archive)
        unpack(archive, folder, force)
        write_text(done, "")
        archive.unlink()


def _mtat(folder: Path, quality: str, force: bool) -> None:
    def join_parts(archive: Path) -> None:
        if not archive.exists():
            parts = [archive.with_name(f"mp3.zip.00{number}") for number in (1, 2, 3)]
            for part in parts:
                fetch(f"{MTAT_URL}/{part.name}", part)
            with replacing(archive) as joined:
                for part in parts:
                    with part.open("rb") as stream:
                        shutil.copyfileobj(stream, joined)
            for part in parts:
                part.unlink()

    fetch(f"{MTAT_URL}/annotations_final.csv", folder / "annotations_final.csv")
    _install(folder, "mp3.zip", join_parts, force)


def _jamendo(folder: Path, quality: str, force: bool) -> None:
    for side in ("train", "validation", "test"):
        name = f"autotagging_top50tags-{side}.tsv"
        fetch(f"{JAMENDO_LISTS_URL}/splits/split-0/{name}", folder / name)
    kind = "audio" if quality == "full" else "audio-low"
    hashes = folder / "archives" / f"raw_30s_{kind}_sha256_tars.txt"
    fetch(f"{JAMENDO_LISTS_URL}/download/{hashes.name}", hashes)
    words = read_text(hashes, "a list of hashes", 1).split()
    digests = {Path(name).name: digest for digest, name in zip(words[::2], words[1::2], strict=False)}

    def obtain(archive: Path) -> None:
        fetch(
            f"{JAMENDO_AUDIO_URL}/{kind}/{archive.name}",
            archive,
            lambda path: sha256(path) == digests[archive.name],
        )

    for name in progress(digests, "Archives"):
        _install(folder, name, obtain, force)


def _artist20(folder: Path, quality: str, force: bool) -> None:
    _install(folder, "artist20-mp3s-32k.tgz", lambda archive: fetch(f"{ARTIST20_URL}/{archive.name}", archive), force)


def _etudes(folder: Path, quality: str, force: bool) -> None:
    for repository, commit in ETUDES_COMMITS.items():
        name = f"{commit}.tar.gz"
        _install(folder, name, partial(fetch, f"{GITHUB_URL}/{repository}/archive/{name}"), force)


@dataclass(frozen=True)
class Offer:
    """A set that can be fetched, and what to tell the user first."""

    size: str
    licence: str
    download: Callable[[Path, str, bool], None]  # Given the folder, the quality and whether to replace files.
    note: str = ""


OFFERS = {
    "mtat": Offer("about 3 GB", "CC BY-NC-SA 3.0", _mtat),
    "jamendo": Offer(
        "156 GB, or 508 GB with --quality full",
        "metadata CC BY-NC-SA 4.0; audio under a CC licence for each track",
        _jamendo,
    ),
    "etudes": Offer(
        "about 1 GB",
        "pitch curves by Tamer and others: Violin Etudes (GPL-3.0, for research) and violin-transcription (AGPL-3.0)",
        _etudes,
    ),
    "artist20": Offer(
        "1.3 GB",
        "commercial recordings with no licence, shared for research",
        _artist20,
        "artist20 is given out on request, and our address for it is unconfirmed. "
        f"If it fails, ask for it at {ARTIST20_URL}/",
    ),
}
