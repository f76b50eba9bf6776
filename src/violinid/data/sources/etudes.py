"""Pitch curves of 32 violinists from two public sets, Violin Etudes and the MIDI of violin-transcription.

The task is to name the player. Whole pieces are held out, so a score is one for new music.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from violinid.core.errors import ViolinidError, listing
from violinid.core.task import Task
from violinid.data.folder import walk_files
from violinid.data.sources.corpus import SIDES, Corpus, Part

TABLE = re.compile(r"(?P<book>[^/]+)/No(?P<number>\d+)[^/]*/(?P<player>\d\d)(?P<video>[^/]{11})\d{8}\.RESYN\.csv$")
MIDI = re.compile(r"/(?P<book>[^/_]+_Op\d+)-(?P<number>\d+)[^/_]*_(?P<player>[^/_]+)_(?P<video>[^/]{11})-\d+-\d+\.mid$")
# Violin Etudes numbers its players. These are in the other set too, under the names of their channels.
SAME_PLAYER = {
    "01": "BochanKang",
    "02": "BernardChevalier",
    "04": "MikeChau",
    "05": "JPRafferty",
    "07": "SunKim",
    "08": "BrianClement",
    "12": "TimRohwer",
    "14": "MichaelPijoan",
    "15": "ClaudioCruz",
    "19": "AlexandrosIakovou",
    "20": "FabricioValvasori",
}
HELD_OUT = 0.04  # Of the pieces, for validation, and as many for the test.


@dataclass(frozen=True)
class _Etude:
    path: str
    player: str
    book: str
    piece: str
    video: str


def _player(name: str) -> str:
    name = name.zfill(2)  # A command line turns 03 into 3.
    return SAME_PLAYER.get(name, name)


def _etudes(root: Path) -> list[_Etude]:
    found: dict[str, _Etude] = {}
    for path in map(Path, walk_files(root.resolve()) if root.is_dir() else ()):
        if match := TABLE.search(path.as_posix()) or MIDI.search(path.as_posix()):
            book = match["book"].replace("_", "")
            piece = f"{book}/{int(match['number'])}"
            found.setdefault(
                f"{piece}/{path.name}", _Etude(str(path), _player(match["player"]), book, piece, match["video"])
            )
    if not found:
        raise ViolinidError(
            f"{root} holds no etudes. Get them with `violinid download etudes`, or set data.path or VIOLINID_DATA."
        )
    return [found[name] for name in sorted(found)]


def _without(etudes: list[_Etude], names: Sequence[str]) -> list[_Etude]:
    """Less the players who are named, and all who play in a book whose name starts as given."""
    dropped: set[str] = set()
    for name in map(str, names):
        players = {each.player for each in etudes if each.player == _player(name) or each.book.startswith(name)}
        if not players:
            known = sorted({each.player for each in etudes}) + sorted({each.book for each in etudes})
            raise ViolinidError(
                f"data.without names '{name}', which is no player or book. Choose from:{listing(known, 60)}"
            )
        dropped |= players
    return [each for each in etudes if each.player not in dropped]


def read(root: Path, seed: int, without: Sequence[str] = ()) -> Corpus:
    """Whatever there is of the two sets below ``root``. ``without`` names players to leave out, or their books."""
    etudes = _without(_etudes(root), without)
    players, pieces = sorted({each.player for each in etudes}), sorted({each.piece for each in etudes})
    if len(players) < 2 or len(pieces) < len(SIDES):
        raise ViolinidError(
            f"Pretraining needs two players and three pieces, and {len(players)} and {len(pieces)} are left. "
            "Add more of the set, or name fewer in data.without."
        )
    count = max(round(HELD_OUT * len(pieces)), 1)
    shuffled = np.random.default_rng(seed).permutation(pieces).tolist()
    side_of = dict(zip(shuffled, ["test"] * count + ["valid"] * count + ["train"] * len(pieces), strict=False))
    video_sides = defaultdict(set)
    for each in etudes:
        video_sides[each.video].add(side_of[each.piece])
    members: dict[str, list[_Etude]] = {side: [] for side in SIDES}
    skipped = {}
    for each in etudes:
        side = min(video_sides[each.video], key=SIDES.index)
        if side == side_of[each.piece]:
            members[side].append(each)
        else:
            skipped[each.path] = f"its piece is held out, and its video is on the {side} side"
    parts = {
        side: Part(
            [each.path for each in own],
            np.array([players.index(each.player) for each in own], int),
            len(own),
            np.array([pieces.index(each.piece) for each in own], int),
        )
        for side, own in members.items()
    }
    return Corpus(Task(players), parts, "piece", skipped=skipped, curves=True)
