"""The thesis's method: a performer is a set of feature distributions, and the nearest by KL divergence wins."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from violinid.analysis.timing import Timing
from violinid.core.errors import ViolinidError, require_choice
from violinid.core.settings import require_positive
from violinid.features.extractor import Extractor
from violinid.features.vibrato import Vibrato
from violinid.methods import densities
from violinid.methods.base import Examples, Identifier, Method, TakeFeatures, Windows, unit, window_of, window_spans
from violinid.methods.thesis_features import SETS, TIMING, WIDTHS, expanded, extractors_for, feature_values

VALUES_FOR_A_RANGE = 100_000
FEWEST_VALUES = 5  # Fewer make no distribution, and the feature then has no say.


def _scaled(closeness: np.ndarray) -> np.ndarray:
    """From -1 for the farthest performer to 0 for the nearest."""
    return (closeness - closeness.max(1, keepdims=True)) / (np.ptp(closeness, axis=1, keepdims=True) + 1e-12)


def _fused(features: str, singles: dict[str, np.ndarray]) -> np.ndarray:
    """The mean of the members' scaled divergences. A set within a set counts once, as VC does among 7FF's seven."""
    members = SETS.get(features, features.split("+"))
    silent = np.zeros_like(next(iter(singles.values())))
    parts = [_scaled(_fused(name, singles)) if name in SETS else singles.get(name, silent) for name in members]
    return np.mean(parts, axis=0)


@dataclass
class StatisticalSettings:
    features: str
    density: str
    bins: int
    bandwidth: float
    vibrato: dict[str, Any]
    table: list[str]

    def __post_init__(self) -> None:
        for density in (self.density, *self.table):
            require_choice("model.density", density, densities.DENSITIES)
        require_positive(bins=self.bins, bandwidth=self.bandwidth)
        expanded(self.features)

    @property
    def vibrato_extractor(self) -> Vibrato:
        return Vibrato(**self.vibrato)


@dataclass
class StatisticalIdentifier(Identifier):
    kind = "statistical"
    reads_onsets = True

    classes: list[str]
    settings: StatisticalSettings
    bounds: dict[str, np.ndarray]  # Each feature's grid, from the training data alone.
    counts: np.ndarray  # (classes, all cells)
    timing: Timing

    def __post_init__(self) -> None:
        self.cells = self.settings.bins * densities.CELLS_A_BIN
        self.chosen = [name for name in expanded(self.settings.features) if name in self.bounds]
        self.pieces = list(self.timing.references) if set(self.chosen) & set(TIMING) else []

    @property
    def extractors(self) -> list[Extractor]:
        return extractors_for(self.bounds, self.settings.vibrato_extractor)

    def count(self, extracted: TakeFeatures, spans: np.ndarray) -> np.ndarray:
        values = feature_values(extracted, self.timing, self.bounds)
        counts = [
            densities.grid_counts(values[name][1], bounds, self.cells, window_of(values[name][0], spans), len(spans))
            for name, bounds in self.bounds.items()
        ]
        return np.hstack(counts).reshape(len(spans), self.cells * sum(WIDTHS[name] for name in self.bounds))

    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]:
        return [Windows(spans := window_spans(each.features), self.count(each, spans)) for each in extracted]

    def _by_feature(self, stats: np.ndarray) -> dict[str, np.ndarray]:
        edges = np.cumsum([WIDTHS[name] for name in self.bounds])[:-1]
        return dict(zip(self.bounds, np.split(stats.reshape(len(stats), -1, self.cells), edges, axis=1), strict=True))

    def _closeness(self, stats: np.ndarray, density: str, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Each feature's divergences, scaled from 0 for the nearest performer to -1; all 0 where the take lacks it."""
        tests, performers = self._by_feature(stats), self._by_feature(self.counts)
        closeness = {}
        for name in names:
            distance = densities.divergence(tests[name], performers[name], density, self.settings.bandwidth)
            closeness[name] = _scaled(-distance) * (tests[name][:, 0].sum(1, keepdims=True) >= FEWEST_VALUES)
        return closeness

    def scores(self, stats: np.ndarray) -> np.ndarray:
        return _fused(self.settings.features, self._closeness(stats, self.settings.density, self.chosen))

    def alternatives(self, stats: np.ndarray) -> dict[str, np.ndarray]:
        table: dict[str, np.ndarray] = {}
        for density in self.settings.table:
            single = self._closeness(stats, density, list(self.bounds))
            sets = {name: _fused(name, single) for name in SETS if set(expanded(name)) <= single.keys()}
            table |= {f"{name} ({density})": scores for name, scores in (single | sets).items()}
        return table

    def embeddings(self, stats: np.ndarray) -> np.ndarray:
        tests, everyone = self._by_feature(stats), self._by_feature(self.counts.sum(0, keepdims=True))
        offsets = [
            np.sqrt(densities.histogram(tests[name])) - np.sqrt(densities.histogram(everyone[name]))
            for name in self.chosen
        ]
        return unit(np.hstack([unit(each.reshape(len(stats), -1)) for each in offsets]))

    def has_evidence(self, stats: np.ndarray) -> np.ndarray:
        return np.any([self._by_feature(stats)[name][:, 0].sum(1) >= FEWEST_VALUES for name in self.chosen], axis=0)

    def used_timing(self, stats: np.ndarray) -> bool:
        return any(self._by_feature(stats)[name].any() for name in self.chosen if name in TIMING)

    def distributions(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        shown = {}
        for name in self.chosen:
            middle = WIDTHS[name] // 2  # One dimension stands for a feature with several.
            grid = np.linspace(self.bounds[name][0, middle], self.bounds[name][1, middle], self.cells)
            counts = self._by_feature(self.counts)[name][:, middle]
            curves = densities.kde(counts, self.settings.bandwidth)
            curves[counts.sum(1) < FEWEST_VALUES] = np.nan
            shown[f"{name} {middle}" if middle else name] = grid, curves
        return shown

    def total(self, extracted: Sequence[TakeFeatures]) -> np.ndarray:
        return np.sum([self.count(each, np.array([[0, np.inf]]))[0] for each in extracted], axis=0)

    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        return replace(self, classes=[*self.classes, name], counts=np.vstack([self.counts, self.total(extracted)]))

    def state(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "settings": asdict(self.settings),
            "bounds": self.bounds,
            "counts": self.counts,
            "timing": self.timing.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], device: torch.device) -> Self:
        settings, timing = StatisticalSettings(**state["settings"]), Timing.from_state(state["timing"])
        return cls(state["classes"], settings, state["bounds"], state["counts"], timing)


class Statistical(Method):
    needs_audio = False

    def __init__(self, settings: StatisticalSettings) -> None:
        self.settings, self.timing = settings, Timing({})
        self.names = list(WIDTHS) if settings.table else expanded(settings.features)

    @property
    def extractors(self) -> list[Extractor]:
        return extractors_for(self.names, self.settings.vibrato_extractor)

    def prepare(self, extracted: Sequence[TakeFeatures]) -> None:
        if set(self.names) & set(TIMING):
            self.timing = Timing.learn(extracted, strict=bool(set(expanded(self.settings.features)) & set(TIMING)))
            self.uses_test_onsets = bool(self.timing.references)

    def fit(self, name: str, classes: list[str], train: Examples, valid: Examples | None) -> Identifier:
        most = VALUES_FOR_A_RANGE // len(train.extracted) + 1
        samples: dict[str, list[np.ndarray]] = {name: [] for name in self.names}
        for each in train.extracted:
            for feature, (_, values) in feature_values(each, self.timing, self.names).items():
                samples[feature].append(values[:: len(values) // most + 1].copy())
        bounds = {
            name: densities.grid_range(np.concatenate(parts)) for name, parts in samples.items() if any(map(len, parts))
        }
        wanted = expanded(self.settings.features)
        missing = [name for name in wanted if name not in bounds]
        # Playing without vibrato is no fault, as long as something else is left to judge by.
        if missing == wanted or set(missing) - set(SETS["VC"]):
            raise ViolinidError(
                f"The data gives no {', '.join(missing)}. Timbre and vibrato need audio, "
                "OTD_AVG needs a 'piece' column, and "
                "OTD_Score needs 'notes' and 'score' too. Add them, or choose other model.features."
            )
        identifier = StatisticalIdentifier(classes, self.settings, bounds, np.empty(0), self.timing)
        totals = [
            identifier.total([train.extracted[index] for index in np.flatnonzero(train.labels == label).tolist()])
            for label in range(len(classes))
        ]
        return replace(identifier, counts=np.array(totals))
