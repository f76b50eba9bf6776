"""artist20, split by album: for each artist one to test on, one to validate on, and the rest to learn from."""

import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np

from violinid.core.files import read_text
from violinid.core.task import Task
from violinid.data.sources.corpus import SIDES, Corpus, Files, part

ELLIS_LISTS = {side: f"a20-{name}-tracks.list" for side, name in zip(SIDES, ("trn", "val", "tst"), strict=True)}


def _tracks(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path, "a track list", 10).splitlines() if line.count("/") == 2]


def _by_album(tracks: list[str], seed: int) -> dict[str, list[str]]:
    albums: dict[str, set[str]] = defaultdict(set)
    for track in tracks:
        artist, album, _ = track.split("/")
        albums[artist].add(album)
    side_of: dict[str, str] = {}
    for artist, own in albums.items():
        shuffled = np.random.default_rng([seed, zlib.crc32(artist.encode())]).permutation(sorted(own))
        sides = ["train", "test", "valid", *["train"] * len(own)]  # A partial copy still learns every artist.
        side_of |= {f"{artist}/{album}": side for album, side in zip(shuffled, sides, strict=False)}
    return {side: [track for track in tracks if side_of[track.rpartition("/")[0]] == side] for side in SIDES}


def read(root: Path, seed: int) -> Corpus:
    """The set as it lies at any depth below ``root``. Raises ViolinidError if it has no such folder."""
    files = Files(root, depth=3)
    if files.optional(ELLIS_LISTS["train"]):
        sides = {
            side: _tracks(files.required(name, "Bring all three of Ellis's lists, or none."))
            for side, name in ELLIS_LISTS.items()
        }
    else:
        listing = files.optional("all.list")
        sides = _by_album(sorted(_tracks(listing) if listing else files.all_audio()), seed)
    artists = sorted({track.partition("/")[0] for tracks in sides.values() for track in tracks})
    parts = {
        side: part(
            [files.audio(f"{track}.mp3") for track in tracks],
            [artists.index(track.partition("/")[0]) for track in tracks],
            int,
        )
        for side, tracks in sides.items()
    }
    return Corpus(Task(artists), parts, "album")
