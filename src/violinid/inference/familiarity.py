"""How unlike the training takes a take is, in its music and in its sound. It serves every method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from violinid.analysis.passages import SAME_MUSIC, Repertoire
from violinid.core.protocols import Features
from violinid.features.gestures import columns
from violinid.features.melody import melody_of
from violinid.features.overview import playing_seconds
from violinid.methods.windows import Statistics

INTERVALS = np.array([0.5, 1.5, 2.5, 4.5, 7.5])  # Semitones between the kinds of step, from a repeat to a leap.
SOUND = columns("steadiness", "tone")  # They follow the room, the microphone and the tracker.
LEAST_SPREAD = np.r_[np.full(4, 0.1), np.full(len(SOUND) - 4, 1.0)]  # Log units, then dB.
NO_SOUND = 100.0  # The distance in a measurement that the training takes have and a pitch curve lacks.


class Novelty(NamedTuple):
    """One entry a take. Distances are to the nearest training take."""

    new_music: np.ndarray  # Whether no training take plays most of its notes.
    one_player: np.ndarray  # Whether some do, but of one player only, so that the notes alone would name them.
    music: np.ndarray  # Between their shares of steps and leaps: scales lie far from a concerto.
    sound: np.ndarray  # In the training takes' standard deviations.
    seconds: np.ndarray  # Of playing; 0 for onsets alone.


def _traits(features: Features) -> Statistics:
    stats = Statistics(1, seconds=np.array([playing_seconds(features)]))
    steps = np.searchsorted(INTERVALS, np.abs(np.diff(melody_of(features).pitches)))
    sound = features["gestures"][:, SOUND] if "gestures" in features else np.empty((0, len(SOUND)))
    stats["steps"] = np.bincount(steps, minlength=len(INTERVALS) + 1)[None]
    stats["sound"], stats["measured"] = np.nansum(sound, 0, dtype=float)[None], np.isfinite(sound).sum(0)[None]
    return stats


def _described(traits: Statistics) -> tuple[np.ndarray, np.ndarray]:
    """(takes, n) descriptions of the music and of the sound; NaN for what was not measured."""
    music = np.sqrt(traits["steps"] / traits["steps"].sum(1, keepdims=True).clip(min=1))
    return music, traits["sound"] / np.where(traits["measured"], traits["measured"], np.nan)


@dataclass(frozen=True)
class TrainingSet:
    """What a model keeps of its training takes to compare new ones with."""

    repertoire: Repertoire
    players: np.ndarray  # (takes,) class numbers.
    music: np.ndarray  # (takes, n)
    sound: np.ndarray  # (takes, n)

    @classmethod
    def of(cls, takes: Sequence[Features], players: np.ndarray) -> Self:
        """From the arrays of ``Kept`` and ``Gestures``."""
        described = _described(Statistics.stacked([_traits(each) for each in takes]))
        return cls(Repertoire([melody_of(each) for each in takes]), players, *described)

    def __add__(self, other: Self) -> Self:
        arrays = (np.r_[getattr(self, name), getattr(other, name)] for name in ("players", "music", "sound"))
        return type(self)(Repertoire(self.repertoire.melodies + other.repertoire.melodies), *arrays)

    def traits(self, features: Features) -> Statistics:
        """One row for a take, or for a section of one: such rows add up."""
        melody = melody_of(features)
        first, shared = np.full(len(melody), -1), np.zeros(len(melody), bool)  # A player of each note, and a second.
        for number, match in self.repertoire.matches(melody):
            if not match.is_copy:
                shared[match.own] |= ~np.isin(first[match.own], (-1, self.players[number]))
                first[match.own] = self.players[number]
            if shared.mean() > 0.9:
                break
        counts = {"notes": len(melody), "covered": np.sum(first >= 0), "shared": shared.sum()}
        return Statistics(1, **_traits(features), **{name: np.array([count]) for name, count in counts.items()})

    @cached_property
    def _spread(self) -> np.ndarray:
        return np.hypot(np.ma.masked_invalid(self.sound).std(0).filled(0), LEAST_SPREAD)

    def _distances(self, music: np.ndarray, sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From one take's descriptions to each training take's."""
        known = np.isfinite(self.sound)
        # The highest partials are missing from high notes, so only a take with no tone at all lacks the sound.
        lacking = NO_SOUND if np.isnan(sound[4:]).all() else 0.0
        squares = np.nan_to_num((sound - self.sound) / self._spread, nan=lacking) ** 2
        mean = (squares * known).sum(1) / known.sum(1).clip(min=1)
        return np.linalg.norm(music - self.music, axis=1), np.sqrt(mean)

    def novelty(self, traits: Statistics) -> Novelty:
        """For each row of ``traits``."""
        nearest = np.array([np.min(self._distances(*each), axis=1) for each in zip(*_described(traits), strict=True)])
        new, unshared = (traits[name] < SAME_MUSIC * traits["notes"] for name in ("covered", "shared"))
        return Novelty(new, unshared & ~new, nearest[:, 0], nearest[:, 1], traits["seconds"])

    def state(self) -> dict[str, Any]:
        """Arrays, for the model file."""
        return {"melodies": self.repertoire.state(), "players": self.players, "music": self.music, "sound": self.sound}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The set that gave ``state``."""
        return cls(Repertoire.from_state(state["melodies"]), state["players"], state["music"], state["sound"])
