"""Local timing against the piece's reference: where the player hurries and lingers, at every time scale."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from violinid.analysis.timing import CHORD_SECONDS, Timed, Timing
from violinid.core.hardware import Compute
from violinid.features.extractor import Extractor
from violinid.features.gestures import Gestures
from violinid.features.profiles import Profiles
from violinid.methods.base import TakeFeatures
from violinid.methods.discriminant import Gaussian
from violinid.methods.views.base import View, counted_sums
from violinid.methods.windows import Statistics, window_of

SCALES = (1.5, 4, 12, 36)  # In notes.
LAGS = (1, 2, 5, 15, 45)
WIDTH = 44


def _layers(durations: np.ndarray) -> np.ndarray:
    """(notes, 6) log durations split by time scale, from the single note to the whole piece's tempo."""
    smooth = np.log(
        [
            durations,
            *(gaussian_filter1d(durations, scale) for scale in SCALES),
            np.full(len(durations), durations.mean()),
        ]
    )
    return np.vstack([smooth[:-1] - smooth[1:], smooth[-1]]).T


def describe_timing(timed: Timed) -> tuple[np.ndarray, np.ndarray]:
    """Onsets, and for each its deviations at every scale, alone and times the shape that the reference has there."""
    known = np.isfinite(timed.durations)
    if known.sum() < 2:
        return np.empty(0), np.empty((0, WIDTH))
    usual = timed.usual_durations[known].clip(min=CHORD_SECONDS)
    deviation = _layers(timed.durations[known].clip(min=CHORD_SECONDS).clip(usual / 4, usual * 4)) - _layers(usual)
    bounded, shape = np.tanh(5 * deviation), np.tanh(4 * _layers(usual)[:, :-1])
    columns = [
        bounded,
        bounded * np.tanh(np.log(usual) + 2)[:, None],
        np.log(np.abs(deviation[:, :3]) + 0.02),
    ]
    columns.append(np.sign(deviation[:, 0] * np.roll(deviation[:, 0], 1)))
    for layer, lag in enumerate(LAGS):
        here = shape[:, layer]
        beside = [shape[:, other] for other in (layer - 1, layer + 1) if 0 <= other < len(LAGS)]
        for context in (here, np.abs(here), np.roll(here, lag), np.roll(here, -lag), *beside):
            columns.append(bounded[:, layer] * (context - context.mean()) / (context.std() + 0.1))
    return timed.onsets[known], np.column_stack(columns)


class Rubato(View):
    """The mean of ``describe_timing`` over a take whose piece is known."""

    name = "rubato"
    discriminant = Gaussian
    whole_takes = timing_only = is_relative = True

    def __init__(self, timing: Timing | None = None) -> None:
        self.timing = timing or Timing({})
        self.pieces = list(self.timing.references)

    @property
    def extractors(self) -> list[Extractor]:
        return [Profiles()]

    def prepare(self, extracted: Sequence[TakeFeatures]) -> Self:
        return type(self)(Timing.learn(extracted, strict=False))

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        view = self if self.pieces else self.prepare(extracted)
        return view if view.pieces else None

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        timed = self.timing.of(*extracted)
        onsets, values = describe_timing(timed) if timed else (np.empty(0), np.empty((0, WIDTH)))
        return counted_sums(values, onsets, spans)

    def state(self) -> dict[str, Any]:
        return self.timing.state()

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        return cls(Timing.from_state(state))


class MatchedTiming(View):
    """The same against whatever references match, so that it needs no ``piece``. The overall tempo is left out."""

    name = "timing"
    is_relative = True

    @property
    def extractors(self) -> list[Extractor]:
        return [Gestures()]

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        timed = [np.isfinite(each.features["usual_durations"]).any() for each in extracted]
        return self if np.mean(timed) > 0.5 else None

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        onsets, usual = extracted.features["notes"][:, 0], extracted.features["usual_durations"]
        durations = np.where(np.isfinite(usual), np.diff(onsets, append=np.nan), np.nan)
        if np.isfinite(durations).any():
            usual = usual * np.nanmedian(durations.clip(min=CHORD_SECONDS) / usual.clip(min=CHORD_SECONDS))
        times, values = describe_timing(Timed(onsets, np.zeros(0), None, durations, usual))
        stats = counted_sums(values, times, spans)
        stats["notes"] = np.bincount(window_of(onsets, spans), minlength=len(spans))
        return stats

    def alike(self, stats: Statistics) -> np.ndarray:
        return stats["count"] / stats["notes"].clip(min=1)
