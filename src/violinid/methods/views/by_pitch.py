"""Like with like: each pitch, reached from below and from above, against the same in all training audio."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import torch

from violinid.core.protocols import Features
from violinid.features.extractor import Extractor
from violinid.features.frames import STEADY, Frames
from violinid.features.gestures import COLUMN
from violinid.methods.base import TakeFeatures
from violinid.methods.views.base import cluster_offsets, cluster_sums
from violinid.methods.views.notes import TEMPO_FREE, NoteView, scaling, training_notes, varying
from violinid.methods.windows import Statistics

PITCHES, PITCH_WIDTH = np.arange(55, 97), 0.4
SEEN_NOTES = 10  # A pitch that the training takes play less often is little to compare with.
ATTACK_SECONDS, RELEASE_SECONDS = 0.03, 0.02


def _shares(notes: np.ndarray) -> np.ndarray:
    distance = (notes[:, COLUMN["pitch"], None].clip(PITCHES[0], PITCHES[-1]) - PITCHES) / PITCH_WIDTH
    near = np.exp(-0.5 * distance**2) * (np.abs(distance) < 5)
    rising = notes[:, COLUMN["interval"], None] >= 0
    return np.hstack([near * rising, near * ~rising]).astype(np.float32)


class _ByPitch(NoteView):
    standardise = False
    chosen: ClassVar[np.ndarray]  # The columns of ``measured`` that count.

    @abstractmethod
    def measured(self, features: Features) -> np.ndarray:
        """One row a note."""

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        if (notes := training_notes(extracted)) is None:
            return None
        values = np.concatenate([self.measured(each.features) for each in extracted])
        view, shares = type(self)(**scaling(values)), _shares(notes)
        chosen = self.chosen[varying(view.fitted)[self.chosen]]
        means = shares.T @ view.standard(values, chosen) / (shares.sum(0)[:, None] + 1)
        view.fitted |= {"chosen": chosen, "means": means, "seen": shares.sum(0)}
        return view

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        shares, onsets = _shares(extracted.features["gestures"]), extracted.features["notes"][:, 0]
        values = self.standard(self.measured(extracted.features), self.fitted.get("chosen", self.chosen))
        return cluster_sums(shares, values, self.fitted["means"], onsets, spans)

    def alike(self, stats: Statistics) -> np.ndarray:
        seen = self.fitted.get("seen", np.inf)
        return (stats["share"] * (1 - np.exp(-seen / SEEN_NOTES))).sum(1) / stats["share"].sum(1).clip(min=1e-9)

    def vectors(self, stats: Statistics) -> np.ndarray:
        return cluster_offsets(stats, relevance=1.0)


class NotesByPitch(_ByPitch):
    """How each pitch is played: fingering, shifts and string crossings."""

    name = "notes_by_pitch"
    chosen = TEMPO_FREE

    def measured(self, features: Features) -> np.ndarray:
        return features["gestures"]


class SpectraByPitch(_ByPitch):
    """How each pitch sounds once it has spoken: the string, and the bow's place on it. A long note counts once."""

    name = "spectra_by_pitch"
    chosen = STEADY

    @property
    def extractors(self) -> list[Extractor]:
        return [*super().extractors, Frames()]

    def measured(self, features: Features) -> np.ndarray:
        bodies = features["notes"] + np.array([ATTACK_SECONDS, -RELEASE_SECONDS])
        first, last = np.searchsorted(features["frame_times"], bodies).T
        sums = np.zeros((len(frames := features["frames"]) + 1, frames.shape[1]), np.float32)
        torch.from_numpy(sums)[1:].copy_(torch.from_numpy(frames)).cumsum_(0)
        return ((sums[last] - sums[first]) / np.where(last > first, last - first, np.nan)[:, None]).astype(np.float32)
