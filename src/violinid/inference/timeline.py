"""Who plays when: the changes of player are found in short steps, and each turn is then named by itself."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from violinid.analysis.presence import MARGIN
from violinid.audio.dsp import joined
from violinid.methods.base import Identifier, TakeFeatures
from violinid.methods.windows import window_of

STEP_SECONDS, HOP_STEPS = 0.5, 3
PAUSE_SECONDS = 1.0  # A longer one ends a passage.
# What a change of player costs, in seconds of evidence that leads by one standard deviation of the scores.
CHANGE_COST, CHANGE_COST_AT_A_PAUSE = 1.2, 0.4
LEAST_SECONDS = 5.0  # Of a player's turns in all. Less is more often a slip than a player.


@dataclass(frozen=True)
class Passage:
    """Who plays from ``start`` to ``end`` seconds, with no long pause."""

    start: float
    end: float
    performer: str | None  # The best match; None for a stranger, or where there is nothing to judge by.
    probability: float  # That of the best match.


class Steps(NamedTuple):
    """Short stretches of playing that never cross a pause."""

    spans: np.ndarray  # (steps, 2) seconds.
    scores: np.ndarray  # (steps, classes); 0 without evidence.


def step_scores(identifier: Identifier, extracted: TakeFeatures) -> Steps:
    """Of a take, or of a section of one."""
    kept = extracted.features.get("kept", np.empty((0, 2)))
    if extracted.take.regions is None:  # The margin round the playing is nobody's turn.
        kept = kept + np.minimum(MARGIN, np.diff(kept) / 4) * [1, -1]
    edges = [np.linspace(start, end, max(round((end - start) / STEP_SECONDS), 1) + 1) for start, end in kept]
    if not edges:
        return Steps(np.empty((0, 2)), np.empty((0, len(identifier.classes))))
    spans = np.vstack([np.column_stack([each[:-1], each[1:]]) for each in edges])
    (windows,) = identifier.summarise([TakeFeatures(extracted.take, {**extracted.features, "windows": spans})])
    scores = identifier.scores(windows.stats) * identifier.has_evidence(windows.stats)[:, None]
    return Steps(spans, scores[window_of(spans.mean(1), windows.spans)])  # A network keeps to its clips.


def _changes(spans: np.ndarray, scores: np.ndarray) -> list[int]:
    """The steps at which the best path through the scores changes player."""
    evidence, gaps = scores * np.diff(spans), np.r_[0, spans[1:, 0] - spans[:-1, 1]]
    costs = np.asarray(np.interp(gaps, [0, PAUSE_SECONDS], [CHANGE_COST, CHANGE_COST_AT_A_PAUSE]))
    total, changed, leaders = np.zeros(scores.shape[1]), np.zeros(scores.shape, bool), np.zeros(len(spans), int)
    for step, cost in enumerate(costs):
        leaders[step], changed[step] = total.argmax(), total < total.max() - cost
        total = np.maximum(total, total.max() - cost) + evidence[step]
    player, changes = total.argmax(), []
    for step in range(len(spans) - 1, 0, -1):
        if changed[step, player]:
            player = leaders[step]
            changes.append(step)
    return changes[::-1]


def _standard(scores: np.ndarray) -> np.ndarray:
    centred = scores - scores.mean(1, keepdims=True)
    return centred / (centred.std() + 1e-12)


def find_turns(steps: Steps, judge: Callable[[list[np.ndarray]], np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """The turns, each as (n, 2) seconds, and the numbers of the players who take part.

    ``judge`` gives the (n, classes) scores of stretches that are analysed alone. Those of overlapping stretches join
    the steps' own, and those of the first turns tell who takes part. The changes are then found again among those
    players, each against their own usual score.
    """
    spans = steps.spans
    stretches = [slice(max(first, 0), first + 2 * HOP_STEPS) for first in range(-HOP_STEPS, len(spans), HOP_STEPS)]
    alone = np.zeros(steps.scores.shape)
    for stretch, own in zip(stretches, judge([joined(spans[each], 1e-6) for each in stretches]), strict=True):
        alone[stretch] += own
    scores = _standard(_standard(steps.scores) + _standard(alone))

    def cut(changes: list[int]) -> list[np.ndarray]:
        return [joined(turn, 1e-6) for turn in np.split(spans, changes)]

    if not (changes := _changes(spans, scores)):
        return cut([]), np.arange(scores.shape[1])
    player = np.repeat(judge(cut(changes)).argmax(1), np.diff([0, *changes, len(spans)]))
    seconds = np.bincount(player, np.diff(spans)[:, 0])
    players = np.flatnonzero(seconds >= min(LEAST_SECONDS, seconds.max()))
    if len(players) == 1:
        return cut([]), np.arange(scores.shape[1])
    middles = [(scores[player == each, each].mean() + scores[player != each, each].mean()) / 2 for each in players]
    return cut(_changes(spans, scores[:, players] - middles)), players


def passages(turns: Sequence[np.ndarray], names: Iterable[tuple[str | None, float]]) -> list[Passage]:
    """The turns with their performers and probabilities: cut at long pauses, and joined where the name stays."""
    found: list[Passage] = []
    for turn, (performer, probability) in zip(turns, names, strict=True):
        for start, end in joined(turn, PAUSE_SECONDS).tolist():
            if found and found[-1].performer == performer and start - found[-1].end < PAUSE_SECONDS:
                last = found[-1]
                mean = np.average([last.probability, probability], weights=[last.end - last.start, end - start])
                found[-1] = replace(last, end=end, probability=float(mean))
            else:
                found.append(Passage(start, end, performer, probability))
    return found
