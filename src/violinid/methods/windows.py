"""Windows of playing, and the statistics that add up over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from violinid.core.protocols import Features
from violinid.features.overview import file_times, playing_seconds

WINDOW_SECONDS = 3.0


class Statistics(dict[str, np.ndarray]):
    """Named sums, each with one row a window. Adding rows pools a passage, a recording or a group.

    A name that is absent counts as 0, so a take may leave out what it cannot give.
    """

    def __init__(self, rows: int, /, **sums: np.ndarray) -> None:
        super().__init__(sums)
        self.rows = rows

    def mean(self, name: str) -> np.ndarray:
        """The (rows, width) sums of ``name`` over ``count``; 0 where that is."""
        return self[name] / self["count"][:, None].clip(min=1)

    def pooled(self, groups: Sequence[slice | np.ndarray]) -> "Statistics":
        """One row for each group of rows."""
        return Statistics(
            len(groups), **{name: np.array([sums[group].sum(0) for group in groups]) for name, sums in self.items()}
        )

    def total(self) -> "Statistics":
        """All rows as one."""
        return self.pooled([slice(None)])

    def select(self, index: np.ndarray) -> "Statistics":
        """The rows that a mask or row numbers choose."""
        return Statistics(len(np.arange(self.rows)[index]), **{name: sums[index] for name, sums in self.items()})

    def part(self, prefix: str) -> "Statistics":
        """What ``of_parts`` filed under ``prefix``."""
        own = {name.partition("/")[2]: sums for name, sums in self.items() if name.startswith(f"{prefix}/")}
        return Statistics(self.rows, **own)

    @staticmethod
    def of_parts(rows: int, parts: dict[str, "Statistics"]) -> "Statistics":
        """Several kinds side by side, each under a prefix."""
        return Statistics(rows, **{f"{key}/{name}": sums for key, part in parts.items() for name, sums in part.items()})

    @staticmethod
    def stacked(parts: Sequence["Statistics"]) -> "Statistics":
        """The rows of all the parts, in order."""
        samples = {name: sums for part in parts for name, sums in part.items()}

        def column(name: str, like: np.ndarray) -> np.ndarray:
            return np.concatenate(
                [part[name] if name in part else np.zeros((part.rows, *like.shape[1:]), like.dtype) for part in parts]
            )

        return Statistics(
            sum(part.rows for part in parts), **{name: column(name, like) for name, like in samples.items()}
        )


@dataclass(frozen=True)
class Windows:
    """One take, summarised window by window."""

    spans: np.ndarray  # (windows, 2) seconds in the file.
    stats: Statistics


def window_spans(features: Features, seconds: float = WINDOW_SECONDS) -> np.ndarray:
    """(windows, 2) seconds in the file: equal stretches of playing. A take with no audio is one window."""
    if "windows" in features:  # The caller has chosen them.
        return features["windows"]
    if "kept" not in features:
        return np.array([[0, np.inf]])
    total = playing_seconds(features)
    if not total:
        return np.empty((0, 2))
    edges = np.linspace(0, total, max(round(total / seconds), 1) + 1)
    return file_times(features["kept"], np.column_stack([edges[:-1], edges[1:]]))


def window_of(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The number of the window that each time, in seconds, falls in or follows."""
    return (np.searchsorted(spans[:, 0], times, "right") - 1).clip(min=0)


def summed(values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """(count, width) sums of the rows of ``values`` by ``index``."""
    sums = np.zeros((count, values.shape[1]), np.float32)
    torch.from_numpy(sums).index_add_(0, torch.from_numpy(index), torch.from_numpy(values).float())
    return sums
