"""Sorting by player: python benchmarks/clusters.py MANIFEST

The manifest has `pitch`, `performer` and `piece` columns, and the contour weights were not trained on its players.
The takes are their own references; then each half of the players is sorted with the other half as references.
"""

import csv
import sys
from pathlib import Path

from sklearn.metrics import adjusted_rand_score

import violinid


def report(title: str, rows: dict[Path, dict[str, str]], references: list[Path] | None, players: int | None) -> None:
    sorting = violinid.cluster(list(rows), references, players)
    groups = sorting.clustering.groups
    agreement = {
        column: adjusted_rand_score([rows[take.pitch][column] for take in sorting.takes], groups)
        for column in ("performer", "piece")
    }
    print(
        f"{title}: {groups.max() + 1} groups{' as asked' * bool(players)}; adjusted Rand index with the players "
        f"{agreement['performer']:.2f} and with the pieces {agreement['piece']:.2f}; "
        f"called a sorting by player: {sorting.clustering.by_player}",
        flush=True,
    )


def main() -> None:
    manifest = Path(sys.argv[1])
    listed = csv.DictReader(manifest.read_text().splitlines())
    rows = {(manifest.parent / row["pitch"]).resolve(): row for row in listed}
    names = sorted({row["performer"] for row in rows.values()})
    for players in (None, len(names)):
        report("all", rows, None, players)
    for half in (names[::2], names[1::2]):
        own = {path: row for path, row in rows.items() if row["performer"] in half}
        report(f"{len(half)} players", own, [path for path in rows if path not in own], None)


if __name__ == "__main__":
    main()
