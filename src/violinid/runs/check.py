"""What is wrong with a target set, and what can be learned from it, before any training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from violinid.analysis.passages import SAME_MUSIC, Repertoire
from violinid.analysis.section import Preparation
from violinid.core.take import Row
from violinid.data.duplicates import duplicate_pairs
from violinid.data.splits import Split, can_keep_apart, known_columns, split_rows
from violinid.data.targets import survey_targets
from violinid.evaluation.claims import rivals, session_doubts, telling, tests_a_new_session
from violinid.evaluation.controls import control_scores
from violinid.evaluation.cross_validation import CrossValidation
from violinid.features.cache import FeatureCache
from violinid.features.gestures import Gestures
from violinid.features.melody import melody_of
from violinid.features.overview import Kept, Overview, playing_seconds
from violinid.inference.calibration import enough
from violinid.methods.base import TakeFeatures

CLIPPED_SHARE = 1e-4
CONFOUNDED = 0.5  # Of the way from chance to certainty.
USUAL_SCORE = 0.6  # Of the default method in a new session. There is no score yet to hold the controls against.
SAME_MUSIC_ONLY = "The test takes play what the training takes do. To name players in other music, add varied pieces."


@dataclass(frozen=True)
class Findings:
    """What `violinid check` reports."""

    performers: dict[str, tuple[int, float, float]]  # Recordings, minutes and minutes of playing.
    faults: dict[str, list[str]]  # These stop a run.
    cautions: dict[str, list[str]]
    splits: dict[str, bool]
    default_split: str | None
    new_session: bool  # Whether the default split would test one…
    new_music: bool  # …and music that is not on its training side.


def _confounded_columns(rows: Sequence[Row], label: str) -> list[str]:
    """Those that give the label away, and that no split can keep apart."""
    found = []
    chance = max(Counter(row.label for row in rows).values()) / len(rows)
    for column in known_columns(rows):
        best: Counter[str] = Counter()
        for (value, _), count in Counter((row.value(column), row.label) for row in rows).items():
            best[value] = max(best[value], count)
        share = best.total() / len(rows)
        if (
            column not in (label, "recording")
            and share - chance > CONFOUNDED * (1 - chance)
            and not can_keep_apart(rows, [column])
        ):
            found.append(f"{column}: knowing it names the {label} of {share:.0%} of the takes")
    return found


def _control_cautions(
    rows: Sequence[Row], extracted: Sequence[TakeFeatures], split: Split, label: str
) -> tuple[list[str], list[str]]:
    """The controls that name the label in the default split, and why that split would test no new session."""
    cv = CrossValidation(rows, extracted, split, "recording")
    chance, tested = 1 / len(cv.classes), sum(len(cv.units(fold.test)) for fold in split.folds)
    controls = control_scores(cv)
    return [
        f"{name.replace('_', ' ')}: alone it names the {label} of {scores['accuracy']:.0%} of held-out takes "
        f"(chance is {chance:.0%})"
        for name, scores in telling(controls, tested).items()
    ], session_doubts(rows, split, label, rivals(controls, tested, USUAL_SCORE))


def _music_cautions(extracted: Sequence[TakeFeatures], split: Split) -> list[str]:
    """Said if the default split would test only music that is on the training side too."""
    melodies = [melody_of(each.features) for each in extracted]
    new = [
        training.covered(melodies[index]).mean() < SAME_MUSIC
        for fold in split.folds
        for training in [Repertoire([melodies[index] for index in (*fold.train, *fold.valid)])]
        for index in fold.test
        if len(melodies[index])
    ]
    return [SAME_MUSIC_ONLY] if new and not enough(sum(new), len(new)) else []


def check(path: Path, pattern: str | None, label: str, keep: str) -> Findings:
    """Read every take of a folder or manifest, and train nothing."""
    listed, unreadable = survey_targets(path, pattern, label)
    features, problems = FeatureCache(Preparation(keep)).survey(
        [row.take for row in listed], [Kept(), Overview(), Gestures()]
    )
    rows = [row for row in listed if row.take in features]
    audio = {row.take: features[row.take] for row in rows if row.take.has_pitch}
    performers = {}
    for name in dict.fromkeys(row.label for row in rows):
        takes = [row.take for row in rows if row.label == name]
        own = [audio[take] for take in takes if take in audio]
        minutes = sum(float(each["seconds"].sum()) for each in own) / 60
        performers[name] = (
            len({take.recording for take in takes}),
            minutes,
            sum(map(playing_seconds, own)) / 60,
        )
    can_split = len(performers) > 1 and can_keep_apart(rows, [])
    faults = {
        "Unreadable or wrongly listed": [*unreadable, *problems.values()],
        "Duplicate audio": [f"{first.take} and {second.take}" for first, second in duplicate_pairs(rows, features)],
        "Only one recording": [name for name, (recordings, _, _) in performers.items() if recordings < 2],
        f"Only one {label}": list(performers) * (len(performers) == 1),
    }
    split = split_rows(rows, None, "auto", 0, label) if can_split else None
    cautions = {
        "Silent, or no playing found": [str(take) for take, each in audio.items() if not playing_seconds(each)],
        "Clipped": [str(take) for take, each in audio.items() if np.mean(each.get("clipped", 0)) > CLIPPED_SHARE],
    }
    new_session = new_music = False
    if split:
        extracted = [TakeFeatures(row.take, features[row.take]) for row in rows]
        controls, doubts = _control_cautions(rows, extracted, split, label)
        cautions[f"Confounded with the {label}"] = _confounded_columns(rows, label) + controls
        cautions["No test of a new session"] = [*split.remarks, *doubts]
        cautions["No test of new music"] = _music_cautions(extracted, split)
        new_session, new_music = tests_a_new_session(split, doubts), not cautions["No test of new music"]
    splits = {column: can_split and can_keep_apart(rows, [column]) for column in known_columns(rows) if column != label}
    return Findings(performers, faults, cautions, splits, split.by if split else None, new_session, new_music)
