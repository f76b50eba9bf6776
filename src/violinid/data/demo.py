"""The synthetic sets, written to the cache folder when first asked for."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from filelock import FileLock

from violinid.core.files import cache_home, write_bytes, write_csv
from violinid.core.parallel import progress, threaded
from violinid.data.synth import RATE, Piece, Player, perform

PIECES, NOTES = 10, 13
TAGGED_CLIPS = 200
TAGS: dict[str, Callable[[Player, Piece], bool]] = {
    "wide vibrato": lambda player, piece: player.vibrato_cents > 27,
    "fast vibrato": lambda player, piece: player.vibrato_hz > 6.1,
    "soft attack": lambda player, piece: player.attack > 0.085,
    "swelling": lambda player, piece: player.swell > -2,
    "detached": lambda player, piece: player.legato < 0.84,
    "bright": lambda player, piece: player.pressure < 1.35,
    "scratchy": lambda player, piece: player.scratch > 0.026,
    "high": lambda player, piece: bool(piece.pitches.mean() > 71),
}


def write_take(path: Path, player: Player, piece: Piece, seed: int) -> None:
    """A performance on a random violin in a random room."""
    rng = np.random.default_rng([3, seed])
    violin, room = rng.integers(1000, size=2).tolist()
    encoded = io.BytesIO()
    soundfile.write(encoded, perform(player, piece, rng, violin, room).samples, RATE, format="FLAC")
    write_bytes(path, encoded.getvalue())


def _written(
    folder: Path, header: list[str], rows: list[list[object]], takes: list[tuple[str, Player, Piece, int]]
) -> Path:
    manifest = folder / "manifest.csv"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not manifest.exists():  # It is written last.
            written = threaded(lambda take: write_take(folder / take[0], *take[1:]), takes)
            list(progress(written, "Synthesising", total=len(takes)))
            write_csv(manifest, header, rows)
    return manifest


def _players_manifest(folder: Path, letters: str, rng: np.random.Generator, first_seed: int) -> Path:
    players = Player.cast(len(letters), rng)
    rows: list[list[object]] = []
    takes: list[tuple[str, Player, Piece, int]] = []
    for number in range(1, PIECES + 2):
        piece = Piece.compose(NOTES, rng)
        for name, player in zip((f"synth_{letter}" for letter in letters), players, strict=True):
            path = f"{name}/piece_{number}.flac" if number <= PIECES else f"unseen/{name}.flac"
            takes.append((path, player, piece, first_seed + len(takes)))
            rows += [[path, name, f"piece_{number}"]] * (number <= PIECES)
    return _written(folder, ["path", "performer", "piece"], rows, takes)


def demo_manifest(folder: Path | None = None) -> Path:
    """Five players in ten pieces. An eleventh piece lies in unseen/, outside the manifest."""
    return _players_manifest(folder or cache_home() / "demo-1", "abcde", np.random.default_rng(1), 0)


def demo_players_manifest(folder: Path | None = None) -> Path:
    """Eight other players in ten other pieces, to pretrain on before fine-tuning on the demo set."""
    return _players_manifest(folder or cache_home() / "demo_players-1", "fghijklm", np.random.default_rng(4), 2000)


def demo_tags_manifest(folder: Path | None = None) -> Path:
    """Short clips, each by a player of its own, tagged with how it is played."""
    rng = np.random.default_rng(2)
    takes = [
        (f"{number}.flac", player, Piece.compose(6, rng), 1000 + number)
        for number, player in enumerate(Player.cast(TAGGED_CLIPS, rng))
    ]
    rows: list[list[object]] = [
        [path, *(int(holds(player, piece)) for holds in TAGS.values())] for path, player, piece, _ in takes
    ]
    return _written(folder or cache_home() / "demo_tags-1", ["path", *TAGS], rows, takes)
