"""What a split has tested: a new session, and new music."""

from collections.abc import Mapping, Sequence

from scipy.special import bdtrc

from violinid.core.take import Row
from violinid.data.splits import SITTINGS, Split, shared_columns
from violinid.evaluation.cross_validation import FoldResult
from violinid.inference.calibration import enough

# Of the way from chance to the score. The noise floor is all room and microphone, so less of it is too much.
RIVAL, NOISE_FLOOR_RIVAL = 2 / 3, 1 / 3
SIGNIFICANCE = 0.02

Controls = Mapping[str, Mapping[str, float] | None]


def telling(controls: Controls, tested: int) -> dict[str, Mapping[str, float]]:
    """The controls that name more of the ``tested`` takes than luck would."""
    scores = {name: each for name, each in controls.items() if each}
    chance = scores["chance"]["accuracy"]
    return {
        name: each
        for name, each in scores.items()
        if bdtrc(round(each["accuracy"] * tested) - 1, tested, chance) < SIGNIFICANCE
    }


def rivals(controls: Controls, tested: int, score: float) -> list[str]:
    """The telling controls whose macro-F1 comes near to ``score``."""
    chance = (controls["chance"] or {})["macro_f1"]
    return [
        name
        for name, each in telling(controls, tested).items()
        if each["macro_f1"] - chance >= (NOISE_FLOOR_RIVAL if name == "noise_floor" else RIVAL) * (score - chance)
    ]


def session_doubts(rows: Sequence[Row], split: Split, label: str, rival_controls: Sequence[str]) -> list[str]:
    """Why a split by session or album shows nothing of a new session; none if it does, or is by something else."""
    if split.by not in SITTINGS:
        return []
    shared = [column for column in shared_columns(rows, split, label) if column in SITTINGS]
    doubts = [f"The same {column} is on both sides, so this is no test of a new session." for column in shared]
    if rival_controls:
        names = ", ".join(name.replace("_", " ") for name in rival_controls)
        doubts.append(
            f"A control rivals the score ({names}), so this is no test of a new session. "
            f"The sessions of each {label} may share a room, a microphone or a programme."
        )
    return doubts


def tests_a_new_session(split: Split, doubts: Sequence[str]) -> bool:
    """Given the split's ``session_doubts``."""
    return split.by in SITTINGS and not split.by_recording and not doubts


def new_music_tested(rows: Sequence[Row], split: Split, folds: Sequence[FoldResult]) -> bool:
    """Whether enough test takes play what no training take does: by their notes, or for onsets alone by ``piece``."""
    new = []
    for fold, result in zip(split.folds, folds, strict=True):
        assert result.held_out.novelty
        learned = {"", *(rows[index].take.piece for index in (*fold.train, *fold.valid))}
        for unit, by_notes in zip(result.units, result.held_out.novelty.new_music, strict=True):
            take = rows[unit[0]].take
            new.append(by_notes if take.has_pitch else take.piece not in learned)
    return enough(sum(new), len(new))
