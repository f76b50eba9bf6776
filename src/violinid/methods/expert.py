"""One view with its classifiers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from violinid.analysis.passages import SAME_MUSIC
from violinid.core.hardware import Compute
from violinid.methods.discriminant import Angular, Gaussian, Labelled
from violinid.methods.quantised import restored
from violinid.methods.references import less
from violinid.methods.views import View
from violinid.methods.windows import Statistics

WINDOWS_AN_EXAMPLE = 12
REGRESSION = ("gallery", "labels", "pools", "weights")  # All that the two classifiers do not share.


def stretches(view: View, takes: Sequence[Statistics], labels: np.ndarray, windows: int) -> Labelled:
    """The vectors and labels of stretches of about ``windows`` windows."""
    parts = [
        take.total()
        if view.whole_takes
        else take
        if windows == 1
        else take.pooled(np.array_split(np.arange(take.rows), max(round(take.rows / windows), 1)))
        for take in takes
    ]
    stats, labels = Statistics.stacked(parts), np.repeat(labels, [part.rows for part in parts])
    return view.vectors(stats)[stats["count"] > 0], labels[stats["count"] > 0]


def served_share(stats: Statistics, name: str = "served") -> np.ndarray:
    """For each row of a fusion's statistics, the share of its notes that have a reference."""
    return stats[name] / stats["notes"].clip(min=1) if name in stats else np.zeros(stats.rows)


@dataclass(frozen=True)
class Expert:
    """Its methods take a fusion's statistics, which hold the view's under its name."""

    view: View
    weight: float
    classifier: Angular | Gaussian
    relative: Angular | None = None  # Regressed on takes less their references, and used for such takes.
    _latest: dict[str, tuple[Statistics, np.ndarray]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def present(self, stats: Statistics) -> np.ndarray:
        """For each row, whether this view had anything to judge by."""
        return stats.part(self.view.name).get("count", np.zeros(stats.rows)) > 0

    def weights(self, stats: Statistics) -> np.ndarray:
        """(rows, 1) how much this view counts in each row."""
        own, known = stats.part(self.view.name), served_share(stats) - served_share(stats, "by_others")
        weight = self.weight * self.view.in_known_music ** np.minimum(known / SAME_MUSIC, 1)
        return (weight * self.present(stats) * (self.view.alike(own) if own else 0))[:, None]

    def vectors(self, stats: Statistics) -> np.ndarray:
        """(rows, width)."""
        own = stats.part(self.view.name)
        return self.view.vectors(own) if own else np.zeros((stats.rows, len(self.classifier.mean)), np.float32)

    def _embedded(self, stats: Statistics) -> np.ndarray:
        """One answer asks for this four times, so the latest is kept."""
        asked, embedded = self._latest.get("embedded", (None, np.empty(0)))
        if asked is not stats:
            embedded = self.classifier.embed(self.vectors(stats))
            self._latest["embedded"] = stats, embedded
        return embedded

    def _blended(self, stats: Statistics, matrix: Callable[[Angular], np.ndarray]) -> np.ndarray:
        assert isinstance(self.classifier, Angular)
        embedded, share = self._embedded(stats), served_share(stats)[:, None]
        if self.relative is None:
            return embedded @ matrix(self.classifier).T
        plain, relative = (embedded @ matrix(each).T for each in (self.classifier, self.relative))
        return (1 - share) * plain + share * relative

    def scores(self, stats: Statistics) -> np.ndarray:
        """(rows, classes)."""
        if isinstance(self.classifier, Gaussian):
            return self.classifier.scores(self.vectors(stats))
        return self._blended(stats, lambda classifier: classifier.weights)

    def likeness(self, stats: Statistics) -> np.ndarray:
        """(rows, classes) cosines to each player's centre."""
        if isinstance(self.classifier, Gaussian):
            return self.classifier.likeness(self.vectors(stats))
        return self._blended(stats, lambda classifier: classifier.centres)

    def embedding(self, stats: Statistics, gentler: float) -> np.ndarray:
        """(rows, width), as long as the root of the view's weight."""
        embedded = self._embedded(stats) if gentler == 1 else self.classifier.embed(self.vectors(stats), gentler)
        return np.sqrt(self.weights(stats)) * embedded

    def effects(self, own: Statistics) -> Statistics:
        """The view's statistics of an unknown player, less those of the average one. Offsets are so already."""
        return less(own, Statistics(1, count=np.ones(1), sum=self.classifier.mean[None]))

    def with_class(self, plain: Sequence[Statistics], relative: Sequence[Statistics]) -> Self:
        """From the view's statistics of the newcomer's takes: as they are, and less their references."""
        if not plain:
            windows = examples = others = np.empty((0, len(self.classifier.mean)), np.float32)
        else:
            windows, examples, others = (
                stretches(self.view, takes, np.zeros(len(takes), int), length)[0]
                for takes, length in ((plain, 1), (plain, WINDOWS_AN_EXAMPLE), (relative, WINDOWS_AN_EXAMPLE))
            )
        return replace(
            self,
            classifier=self.classifier.with_class(windows, examples),
            relative=self.relative and self.relative.with_class(windows, others),
        )

    def without_class(self, number: int, stats: Statistics) -> Self:
        """As if that player had never been learned. It serves these rows alone, which spares a regression."""
        if self.relative and served_share(stats).mean() > 0.5:
            return replace(self, classifier=self.relative.without_class(number), relative=None)
        return replace(self, classifier=self.classifier.without_class(number), relative=None)

    def state(self) -> dict[str, Any]:
        """Arrays, tensors and plain types, for the model file."""
        relative = self.relative and {name: each for name, each in self.relative.state().items() if name in REGRESSION}
        return {
            "view": self.view.state(),
            "weight": self.weight,
            "classifier": self.classifier.state(),
            "relative": relative,
        }

    @classmethod
    def from_state(cls, kind: type[View], state: dict[str, Any], compute: Compute) -> Self:
        """The expert that gave ``state``."""
        classifier, relative = kind.discriminant.from_state(state["classifier"]), None
        if state.get("relative") and isinstance(classifier, Angular):
            relative = replace(classifier, **{name: restored(each) for name, each in state["relative"].items()})
        return cls(kind.from_state(state["view"], compute), state["weight"], classifier, relative)
