"""The thesis's method: a performer is a set of feature distributions, and the nearest by KL divergence wins."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from violinid.analysis.timing import Timing
from violinid.core.errors import ViolinidError, require_choice
from violinid.core.hardware import Compute
from violinid.core.settings import require_positive
from violinid.features.extractor import Extractor
from violinid.features.vibrato import Vibrato
from violinid.methods import densities
from violinid.methods.abilities import Enrols, HasDistributions, HasParts, UsesTiming
from violinid.methods.base import Context, Examples, Identifier, Method, TakeFeatures, unit
from violinid.methods.thesis_features import SETS, TIMING, WIDTHS, expanded, extractors_for, feature_values
from violinid.methods.windows import Statistics, Windows, window_of, window_spans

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
    """The settings under ``model``; conf/model/statistical.yaml explains them."""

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
        """With the limits of these settings."""
        return Vibrato(**self.vibrato)


@dataclass
class StatisticalIdentifier(Enrols, UsesTiming, HasParts, HasDistributions):
    """Its statistics are each feature's (rows, dimensions, cells) counts on a grid."""

    classes: list[str]
    settings: StatisticalSettings
    bounds: dict[str, np.ndarray]  # Each feature's grid, from the training data alone.
    counts: Statistics  # One row a class.
    timing: Timing

    def __post_init__(self) -> None:
        self.cells = self.settings.bins * densities.CELLS_A_BIN
        self.chosen = [name for name in expanded(self.settings.features) if name in self.bounds]
        self.pieces = list(self.timing.references) if set(self.chosen) & set(TIMING) else []

    @property
    def extractors(self) -> list[Extractor]:
        return extractors_for(self.bounds, self.settings.vibrato_extractor)

    def _count(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        counts = {
            name: densities.grid_counts(values, self.bounds[name], self.cells, window_of(times, spans), len(spans))
            for name, (times, values) in feature_values(extracted, self.timing, self.bounds).items()
        }
        return Statistics(len(spans), **counts)

    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]:
        return [Windows(spans := window_spans(each.features), self._count(each, spans)) for each in extracted]

    def _closeness(self, stats: Statistics, density: str, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Each feature's divergences, scaled from 0 for the nearest performer to -1; all 0 where the take lacks it."""
        closeness = {}
        for name in names:
            distance = densities.divergence(stats[name], self.counts[name], density, self.settings.bandwidth)
            closeness[name] = _scaled(-distance) * (stats[name][:, 0].sum(1, keepdims=True) >= FEWEST_VALUES)
        return closeness

    def scores(self, stats: Statistics) -> np.ndarray:
        return _fused(self.settings.features, self._closeness(stats, self.settings.density, self.chosen))

    def part_scores(self, stats: Statistics) -> dict[str, np.ndarray]:
        table: dict[str, np.ndarray] = {}
        for density in self.settings.table:
            single = self._closeness(stats, density, list(self.bounds))
            sets = {name: _fused(name, single) for name in SETS if set(expanded(name)) <= single.keys()}
            table |= {f"{name} ({density})": scores for name, scores in (single | sets).items()}
        return table

    def embeddings(self, stats: Statistics) -> np.ndarray:
        everyone = self.counts.total()
        offsets = [
            np.sqrt(densities.histogram(stats[name])) - np.sqrt(densities.histogram(everyone[name]))
            for name in self.chosen
        ]
        return unit(np.hstack([unit(each.reshape(stats.rows, -1)) for each in offsets]))

    def has_evidence(self, stats: Statistics) -> np.ndarray:
        return np.any([stats[name][:, 0].sum(1) >= FEWEST_VALUES for name in self.chosen], axis=0)

    def used_timing(self, stats: Statistics) -> bool:
        return any(stats[name].any() for name in self.chosen if name in TIMING)

    def distributions(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        shown = {}
        for name in self.chosen:
            middle = WIDTHS[name] // 2  # One dimension stands for a feature with several.
            grid = np.linspace(self.bounds[name][0, middle], self.bounds[name][1, middle], self.cells)
            counts = self.counts[name][:, middle]
            curves = densities.kde(counts, self.settings.bandwidth)
            curves[counts.sum(1) < FEWEST_VALUES] = np.nan
            shown[f"{name} {middle}" if middle else name] = grid, curves
        return shown

    def total(self, extracted: Sequence[TakeFeatures]) -> Statistics:
        """The counts of all these takes, as one row."""
        return Statistics.stacked([self._count(each, np.array([[0, np.inf]])) for each in extracted]).total()

    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        return replace(
            self, classes=[*self.classes, name], counts=Statistics.stacked([self.counts, self.total(extracted)])
        )

    def state(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "settings": asdict(self.settings),
            "bounds": self.bounds,
            "counts": np.hstack([self.counts[name].reshape(len(self.classes), -1) for name in self.bounds]),
            "timing": self.timing.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        settings, timing = StatisticalSettings(**state["settings"]), Timing.from_state(state["timing"])
        classes, bounds = state["classes"], state["bounds"]
        grids = state["counts"].reshape(len(classes), -1, settings.bins * densities.CELLS_A_BIN)
        counts = np.split(grids, np.cumsum([WIDTHS[name] for name in bounds])[:-1], axis=1)
        return cls(
            classes, settings, bounds, Statistics(len(classes), **dict(zip(bounds, counts, strict=True))), timing
        )


class Statistical(Method):
    """Sets each feature's grid from the training takes, and counts each performer's values on it."""

    needs_audio = False

    def __init__(self, settings: StatisticalSettings) -> None:
        self.settings, self.timing = settings, Timing({})
        self.names = list(WIDTHS) if settings.table else expanded(settings.features)

    @classmethod
    def build(cls, context: Context) -> Self:
        return cls(context.own_settings(StatisticalSettings))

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
        identifier = StatisticalIdentifier(classes, self.settings, bounds, Statistics(0), self.timing)
        totals = [
            identifier.total([train.extracted[index] for index in np.flatnonzero(train.labels == label).tolist()])
            for label in range(len(classes))
        ]
        return replace(identifier, counts=Statistics.stacked(totals))
