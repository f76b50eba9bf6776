"""The note gestures, over all notes."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from violinid.features.extractor import Extractor
from violinid.features.gestures import Gestures, columns
from violinid.methods.base import TakeFeatures
from violinid.methods.views.base import View, counted_sums
from violinid.methods.windows import Statistics

# Note lengths are left out: they follow the tempo, which players change from day to day.
TEMPO_FREE = columns(
    "intonation", "level", "level_step", "tone", "gap", "duration_ratio", "vibrato",
    "pitch_transition", "level_transition", "clarity_transition", "brightness_transition",
)  # fmt: skip
IN_CONTEXT = np.r_[columns("pitch", "interval", "steadiness", "attack", "swell"), TEMPO_FREE]
RANDOM_FEATURES, INPUTS_EACH, SHARPNESS = 2048, 2, 1.5
FEWEST_NOTES = 4
LEAST_SCALE = 1e-3


def training_notes(extracted: Sequence[TakeFeatures]) -> np.ndarray | None:
    """(notes, width) all the takes' gestures; None if they are too few to learn from."""
    notes = [each.features["gestures"] for each in extracted]
    return np.concatenate(notes) if sum(map(len, notes)) >= FEWEST_NOTES else None


def scaling(notes: np.ndarray) -> dict[str, np.ndarray]:
    """The ``mean`` and ``scale`` of each column, over the values that could be measured."""
    present = np.ma.masked_invalid(notes)
    return {
        "mean": present.mean(0).filled(0).astype(np.float32),
        "scale": present.std(0).filled(0).astype(np.float32) + LEAST_SCALE,
    }


def varying(scales: dict[str, np.ndarray]) -> np.ndarray:
    """Which columns of a ``scaling`` hold anything. A pitch curve has no level or tone."""
    return scales["scale"] > 1.001 * LEAST_SCALE


class NoteView(View):
    """A view of measurements of each note."""

    @property
    def extractors(self) -> list[Extractor]:
        return [Gestures()]

    def standard(self, notes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """(notes, chosen) z-scores within ±3; 0 for what could not be measured."""
        return np.nan_to_num((notes[:, chosen] - self.fitted["mean"][chosen]) / self.fitted["scale"][chosen]).clip(
            -3, 3
        )


class Notes(NoteView):
    """The distribution of gestures, as the mean of random features of a few measurements each. It suits any music."""

    name = "notes"

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        if (notes := training_notes(extracted)) is None:
            return None
        shape = (len(IN_CONTEXT), RANDOM_FEATURES)
        scales = scaling(notes)
        inputs = varying(scales)[IN_CONTEXT, None]
        mixing = rng.normal(0, SHARPNESS / np.sqrt(INPUTS_EACH), shape)
        mixing *= inputs & (rng.random(shape) * inputs.sum() < INPUTS_EACH)
        phases = rng.uniform(0, 2 * np.pi, RANDOM_FEATURES)
        live = mixing.any(0)
        return type(self)(
            **scales,
            mixing=mixing[:, live].astype(np.float32),
            phases=phases[live].astype(np.float32),
        )

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        notes = self.standard(extracted.features["gestures"], IN_CONTEXT)
        angles = notes @ self.fitted["mixing"]
        angles += self.fitted["phases"]
        return counted_sums(np.cos(angles, out=angles), extracted.features["notes"][:, 0], spans)
