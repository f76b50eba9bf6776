"""Two views of the note gestures: over all notes, and like with like."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from violinid.data.cache import Extractor
from violinid.methods.base import Heard
from violinid.methods.views.base import View, cluster_offsets, cluster_sums, counted_sums
from violinid.notes.gestures import COLUMN, Gestures, columns

# Note lengths are left out: they follow the tempo, which players change from day to day.
TEMPO_FREE = columns(
    "intonation", "level", "level_step", "tone", "gap", "duration_ratio", "vibrato",
    "pitch_transition", "level_transition", "clarity_transition", "brightness_transition",
)  # fmt: skip
IN_CONTEXT = np.r_[columns("pitch", "interval", "steadiness", "attack", "swell"), TEMPO_FREE]
RANDOM_FEATURES, INPUTS_EACH, SHARPNESS = 2048, 2, 1.5
PITCHES, PITCH_WIDTH = np.arange(55, 97), 0.4
FEWEST_NOTES = 4


def _training_notes(heard: Sequence[Heard]) -> np.ndarray | None:
    notes = [each.features["gestures"] for each in heard if each.take.path]
    return np.concatenate(notes) if sum(map(len, notes)) >= FEWEST_NOTES else None


def _scaling(notes: np.ndarray) -> dict[str, np.ndarray]:
    present = np.ma.masked_invalid(notes)
    return {
        "mean": present.mean(0).filled(0).astype(np.float32),
        "scale": present.std(0).filled(0).astype(np.float32) + 1e-3,
    }


class _NoteView(View):
    @property
    def extractors(self) -> list[Extractor]:
        return [Gestures()]

    def _standard(self, notes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return np.nan_to_num((notes - self.fitted["mean"]) / self.fitted["scale"]).clip(-3, 3)[:, chosen]


class Notes(_NoteView):
    """The distribution of gestures, as the mean of random features of a few measurements each. It suits any music."""

    name = "notes"

    def learn(self, heard: Sequence[Heard], rng: np.random.Generator) -> Self | None:
        if (notes := _training_notes(heard)) is None:
            return None
        shape = (len(IN_CONTEXT), RANDOM_FEATURES)
        mixing = rng.normal(0, SHARPNESS / np.sqrt(INPUTS_EACH), shape) * (rng.random(shape) < INPUTS_EACH / shape[0])
        phases = rng.uniform(0, 2 * np.pi, RANDOM_FEATURES)
        live = mixing.any(0)
        return type(self)(
            **_scaling(notes),
            mixing=mixing[:, live].astype(np.float32),
            phases=phases[live].astype(np.float32),
        )

    def stats(self, heard: Heard, spans: np.ndarray) -> np.ndarray:
        notes = self._standard(heard.features["gestures"], IN_CONTEXT)
        return counted_sums(
            np.cos(notes @ self.fitted["mixing"] + self.fitted["phases"]),
            heard.features["notes"][:, 0],
            spans,
        )


class NotesByPitch(_NoteView):
    """How each pitch is played, reached from below and from above: fingering, shifts and string crossings."""

    name = "notes_by_pitch"
    standardise = False

    @staticmethod
    def _shares(notes: np.ndarray) -> np.ndarray:
        distance = (notes[:, COLUMN["pitch"], None].clip(PITCHES[0], PITCHES[-1]) - PITCHES) / PITCH_WIDTH
        near = np.exp(-0.5 * distance**2) * (np.abs(distance) < 5)
        rising = notes[:, COLUMN["interval"], None] >= 0
        return np.hstack([near * rising, near * ~rising]).astype(np.float32)

    def learn(self, heard: Sequence[Heard], rng: np.random.Generator) -> Self | None:
        if (notes := _training_notes(heard)) is None:
            return None
        view, shares = type(self)(**_scaling(notes)), self._shares(notes)
        view.fitted["means"] = shares.T @ view._standard(notes, TEMPO_FREE) / (shares.sum(0)[:, None] + 1)
        return view

    def stats(self, heard: Heard, spans: np.ndarray) -> np.ndarray:
        notes, onsets = heard.features["gestures"], heard.features["notes"][:, 0]
        return cluster_sums(self._shares(notes), self._standard(notes, TEMPO_FREE), self.fitted["means"], onsets, spans)

    def vectors(self, stats: np.ndarray) -> np.ndarray:
        return cluster_offsets(stats, 2 * len(PITCHES), relevance=1.0)
