"""How the default method's cost grows with the takes, the performers and the references. The audio is synthetic."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from scale import write_long
from timing import python, violinid

SETS = {"small": (10, 10), "takes": (10, 100), "performers": (100, 10)}  # Players, and pieces that each plays.


def _prepare(out: Path) -> None:
    import numpy as np

    from violinid.core.parallel import threaded
    from violinid.data.demo import write_take
    from violinid.data.synth import Piece, Player

    rng = np.random.default_rng(0)
    cast, pieces = Player.cast(100, rng), [Piece.compose(16, rng) for _ in range(100)]
    takes = {name: list(np.ndindex(size)) for name, size in SETS.items()}

    def write(take: tuple[int, int]) -> None:
        write_take(out / "{}/{}.flac".format(*take), cast[take[0]], pieces[take[1]], 100 * take[0] + take[1])

    list(threaded(write, set().union(*takes.values())))
    for name, own in takes.items():
        lines = (f"{player}/{piece}.flac,player {player},piece {piece}\n" for player, piece in own)
        (out / f"{name}.csv").write_text("path,performer,piece\n" + "".join(lines))
    write_long(out / "long.flac", [out / f"0/{piece}.flac" for piece in range(10)], 2)


def measure(options: Namespace) -> Iterator[list[str]]:
    yield ["task", "seconds", "peak GB"]
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        python(__file__, out)  # In a process of its own: children would inherit its peak memory.
        for name, (players, pieces) in SETS.items():
            os.environ["VIOLINID_CACHE"] = str(out / f"cache-{name}")
            cost = violinid("finetune", out / f"{name}.csv", "split.folds=1", "--out", out / name)
            size = (out / name / "model.ckpt").stat().st_size / 1e6
            yield cost.row(
                f"`finetune`, one fold, {players} players with {pieces} takes each: a model of {size:.1f} MB"
            )
        for name, count in (("small", 100), ("performers", 1000)):
            os.environ["VIOLINID_CACHE"] = str(out / f"references-{name}")
            cost = violinid("identify", out / "small", out / "99", "--references", out / f"{name}.csv")
            yield cost.row(f"`identify`, ten takes with {count:,} references, cold cache")
        cost = violinid("identify", out / "small", out / "long.flac", "--piece", "piece 0")
        yield cost.row("`identify --piece`, one take of 2 h")


if __name__ == "__main__":
    _prepare(Path(sys.argv[1]))
