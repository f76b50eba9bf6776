"""Turning scores into probabilities and verdicts. Each holds only for takes like those that were held out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from violinid.inference.familiarity import Novelty
from violinid.inference.pairs import Pairs
from violinid.methods.temperature import best_temperature

KNOWN_DOUBTED = 0.1
# Both from benchmarks/synthetic_strangers.py.
STRANGERS_LOW_END = 0.05
STRANGERS_SHARE = 1 / 3  # Of a known player's likeness. It serves two performers, where none can pose as a stranger.
ENOUGH_TAKES, ENOUGH_PAIRS = 8, 3
FALSE_ACCEPTS = 0.04  # The share of held-out pairs of two players that may be called one.
LEAST_REACH = {"music": 0.3, "sound": 0.9}  # Takes of one set lie this far apart, though a few held out may not.
NEAR, FAR = 1.2, 2.2  # In units of the reach: trust falls from 1 to nothing between them.
SLACK = 0.8  # Trust falls only under this much of the length, or of the likeness, that nine in ten reached.
LEAST_TRUST = 0.01  # It keeps the order of the names.
FAMILIAR_FROM = 0.5

NEW_MUSIC = "The model was tested only on music that it was trained on, and these notes match none of it."
ONE_PLAYER = "Only one known performer plays this music, and the model cannot tell the music from the player."
NO_TEST = "The model was tested on too few takes like this one."
NO_REFERENCES = "The model was tested only with references, and none matches this take."
OTHER_MUSIC = "This kind of music is unlike what the model was tested on."
OTHER_SOUND = "This recording sounds unlike those that the model was tested on."
TOO_SHORT = "This take is much shorter than those that the model was tested on."


@dataclass(frozen=True)
class HeldOut:
    """What one identifier made of takes that it was not fitted on. Arrays have an entry a take."""

    truth: np.ndarray
    scores: np.ndarray
    embeddings: np.ndarray
    likeness: np.ndarray | None
    as_strangers: np.ndarray = field(default_factory=lambda: np.empty(0))  # Likeness with their own player unlearned.
    novelty: Novelty | None = None
    referenced: np.ndarray | bool = False  # Whether references other than the training takes served.
    pairs: Pairs | None = None
    same_player: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # For each of the pairs.


class Grounds(NamedTuple):
    """How far the tests bear on one take."""

    calibration: "Calibration"  # That of the takes most like it.
    trust: float  # From 0 to 1. It scales the log odds.
    doubt: str  # The chief reason why trust is under 1.

    @property
    def familiar(self) -> bool:
        """Whether the take is like what the model was tested on."""
        return self.trust >= FAMILIAR_FROM


def enough(count: int, total: int) -> bool:
    """Whether ``count`` of ``total`` held-out takes make a test of their case."""
    return bool(count >= min(ENOUGH_TAKES, total / 4))


def _thresholds(known: np.ndarray, strangers: np.ndarray, across_sessions: bool) -> tuple[float, float]:
    """The likeness under which a take is a stranger's, and that under which it may be one.

    Known players must pass on a new day too. Where no such day was held out, assume the worst: that it leaves
    them no higher than strangers. Only the strangers' low end is then safe to turn away.
    """
    if not len(strangers):
        strangers = known * STRANGERS_SHARE
    low_known = float(np.quantile(known, KNOWN_DOUBTED, method="lower"))
    halfway = float(min(np.median(known) + np.median(strangers), 2 * np.median(known)) / 2)
    if across_sessions:
        return min(low_known, halfway), max(low_known, halfway)
    low_end = float(np.quantile(strangers, STRANGERS_LOW_END, method="lower"))
    return min(low_known, halfway, low_end), min(low_known, halfway)


def _odds(same: np.ndarray, similarity: np.ndarray) -> list[float] | None:
    """The slope and intercept from a similarity to log odds of one player, and the similarity that few others reach.

    None without pairs of both kinds.
    """
    from sklearn.linear_model import LogisticRegression

    if min(same.sum(), (~same).sum()) < ENOUGH_PAIRS:
        return None
    spread = similarity.std() + 1e-9
    odds = LogisticRegression(class_weight="balanced").fit(similarity[:, None] / spread, same)
    slope, rare = odds.coef_[0, 0] / spread, np.quantile(similarity[~same], 1 - FALSE_ACCEPTS)
    return [float(slope), float(odds.intercept_[0]), float(rare)] if slope > 0 else None


def _pair_kind(relative: bool, same_music: bool) -> str:
    return "relative" if relative else "same_music" if same_music else "other_music"


def _pair_odds(folds: Sequence[HeldOut]) -> dict[str, list[float]]:
    if not (paired := [fold for fold in folds if fold.pairs]):
        return {}
    pairs = Pairs(*map(np.concatenate, zip(*(fold.pairs or () for fold in paired), strict=True)))
    same = np.concatenate([fold.same_player for fold in paired])
    kinds = np.array(list(map(_pair_kind, pairs.relative, pairs.same_music)))
    fitted = {str(kind): _odds(same[kinds == kind], pairs.similarity[kinds == kind]) for kind in np.unique(kinds)}
    return {kind: odds for kind, odds in fitted.items() if odds}


def _case(new_music: bool, referenced: bool) -> str:
    return ("new_music" if new_music else "known_music") + "_with_references" * bool(referenced)


@dataclass(frozen=True)
class Calibration:
    """The first four fields are all that files of formats 1 and 2 have. There they serve every take."""

    temperature: float = 1.0
    stranger_below: float | None = None
    same_player: list[float] | None = None  # Slope and intercept, from a cosine to log odds.
    doubtful_below: float | None = None
    usual_likeness: float | None = None  # Nine in ten known takes reach it.
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)  # The fields above, for each case that was tested.
    reach: dict[str, float] = field(default_factory=dict)  # How unlike the training takes, and how short, tests were.
    pair_odds: dict[str, list[float]] = field(default_factory=dict)  # For each kind of pair that was tested.

    @classmethod
    def fit(cls, folds: Sequence[HeldOut], across_sessions: bool) -> Self:
        """From held-out takes. One may stand in two of the ``folds``: with references and without."""
        folds = [fold for fold in folds if len(fold.truth)]
        if not folds:
            return cls()
        truth, scores = (np.concatenate([getattr(fold, name) for fold in folds]) for name in ("truth", "scores"))
        likeness = np.concatenate([np.empty(0), *(fold.likeness for fold in folds if fold.likeness is not None)])
        strangers = np.concatenate([fold.as_strangers for fold in folds])

        def fitted(chosen: np.ndarray) -> dict[str, Any]:
            fields = {"temperature": best_temperature(scores[chosen], truth[chosen])}
            if len(likeness):
                fields["stranger_below"], fields["doubtful_below"] = _thresholds(
                    likeness[chosen], strangers, across_sessions
                )
                fields["usual_likeness"] = float(np.quantile(likeness[chosen], KNOWN_DOUBTED, method="lower"))
            return fields

        overall = fitted(np.ones(len(truth), bool))
        if any(fold.novelty is None for fold in folds):
            return cls(**overall)
        novelty = Novelty(*map(np.concatenate, zip(*(fold.novelty or () for fold in folds), strict=True)))
        referenced = np.concatenate([np.broadcast_to(fold.referenced, fold.truth.shape) for fold in folds])
        case = np.array(list(map(_case, novelty.new_music, referenced)))
        counts = Counter(case[~novelty.one_player])  # Naming the only player of a piece shows nothing.
        cases = {
            str(name): fitted((case == name) & ~novelty.one_player)
            for name, count in counts.items()
            if enough(count, len(case))
        }
        reach = {
            name: max(float(np.quantile(getattr(novelty, name), 0.9)), least) for name, least in LEAST_REACH.items()
        }
        reach["seconds"] = SLACK * float(np.quantile(novelty.seconds, 0.1))
        return cls(**overall, cases=cases, reach=reach, pair_odds=_pair_odds(folds))

    def grounds(self, novelty: Novelty | None, referenced: bool = False, row: int = 0) -> Grounds:
        """For one row of ``novelty``. A test of a harder case is grounds for an easier one."""
        if novelty is None or not self.reach:
            return Grounds(self, 1.0, "")
        new_music, one_player, music, sound, seconds = (each[row] for each in novelty)
        harder = (_case(new, given) for new in (new_music or one_player, True) for given in (referenced, False))
        case = next((self.cases[name] for name in harder if name in self.cases), None)
        if case is None:
            lacks_references = not referenced and {_case(new_music, True), _case(True, True)} & self.cases.keys()
            doubt = (
                ONE_PLAYER if one_player else NO_REFERENCES if lacks_references else NEW_MUSIC if new_music else NO_TEST
            )
            return Grounds(self, 0.0, doubt)
        trust = {
            OTHER_MUSIC: np.interp(music / self.reach["music"], [NEAR, FAR], [1, 0]),
            OTHER_SOUND: np.interp(sound / self.reach["sound"], [NEAR, FAR], [1, 0]),
            TOO_SHORT: min(seconds / self.reach["seconds"], 1) ** 0.5 if seconds and self.reach["seconds"] else 1,
        }
        return Grounds(Calibration(**case), float(np.prod(list(trust.values()))), min(trust, key=trust.__getitem__))

    def probabilities(self, scores: np.ndarray, trust: float = 1.0, likeness: float | None = None) -> np.ndarray:
        """A softmax over the last axis. It is flatter for less ``trust``, and for a take unlike every known player."""
        if likeness is not None and self.usual_likeness:
            trust *= min(likeness / (SLACK * self.usual_likeness), 1)
        return torch.from_numpy(scores * max(trust, LEAST_TRUST) / self.temperature).double().softmax(-1).numpy()

    def probabilities_of(self, held: HeldOut) -> np.ndarray:
        """(takes, classes), as a model with this calibration would answer."""
        rows = []
        for row, referenced in enumerate(np.broadcast_to(held.referenced, held.truth.shape)):
            calibration, trust, _ = self.grounds(held.novelty, referenced, row)
            likeness = None if held.likeness is None else held.likeness[row]
            rows.append(calibration.probabilities(held.scores[row], trust, likeness))
        return np.array(rows)

    def one_player(self, pair: Pairs, trust: float = 1.0) -> tuple[float | None, bool | None]:
        """For a single pair: the probability of one player from even odds, and the verdict.

        Both are None if no such pairs were held out, and the verdict if two players were too often as alike.
        """
        kind, similarity = _pair_kind(pair.relative[0], pair.same_music[0]), float(pair.similarity[0])
        older = [*self.same_player, -1.0] if self.same_player and kind == "other_music" else None
        if not (odds := self.pair_odds.get(kind, older)):
            return None, None
        slope, intercept, rare = odds
        probability = float(0.5 + 0.5 * np.tanh(trust * (slope * similarity + intercept) / 2))
        return probability, None if probability > 0.5 and similarity <= rare else probability > 0.5
