"""Files → recordings → split → method → identifier → scores → report."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from violinid.analysis.section import Preparation
from violinid.core.errors import ViolinidError, listing
from violinid.core.hardware import is_main_rank
from violinid.core.lineage import file_digest
from violinid.core.protocols import Features
from violinid.core.settings import FinetuneSettings
from violinid.core.take import Row, Take
from violinid.data.clips import cut_into_clips
from violinid.data.duplicates import duplicate_pairs, refuse_leaks
from violinid.data.manifest import column_name
from violinid.data.references import read_references
from violinid.data.splits import shared_columns, split_rows
from violinid.data.targets import read_targets
from violinid.evaluation.claims import new_music_tested, rivals, session_doubts, tests_a_new_session
from violinid.evaluation.cross_validation import CrossValidation
from violinid.evaluation.results import decisions, pooled_scores
from violinid.features.cache import FeatureCache
from violinid.features.extractor import Extractor, applicable
from violinid.features.gestures import Gestures
from violinid.features.measurements import Measurements
from violinid.features.overview import Kept, Overview, playing_seconds
from violinid.features.style import style_of
from violinid.inference.answers import NO_NEW_SESSION
from violinid.inference.calibration import Calibration
from violinid.inference.model import Model
from violinid.methods.base import Context, Method, TakeFeatures
from violinid.methods.registry import method_class
from violinid.runs.common import compute_for, data_path, describe_run
from violinid.runs.leaks import refuse_learned
from violinid.runs.outputs import write_finetune_outputs
from violinid.runs.pretrained import starting_network
from violinid.runs.references import run_references

log = logging.getLogger(__name__)
NO_NEW_MUSIC = (
    "No new music was tested: the test takes play what the training takes do. "
    "In other music, this model gives near-even probabilities."
)
ONE_PLAYERS_MUSIC = (
    "Most test takes play music that only one performer plays in training, so the notes alone could give this score. "
    "It is no grounds for any probability. Add other pieces by each performer, or the same pieces by all."
)
# A method that is refitted on the whole training side can spare one group of three, and so validate as it is tested.
GROUPS_TO_SPARE_ONE = 3


def _with_playing(rows: Sequence[Row], features: Mapping[Take, Features], keep: str) -> list[Row]:
    audible = [row for row in rows if not row.take.has_pitch or playing_seconds(features[row.take])]
    if lost := {row.label for row in rows} - {row.label for row in audible}:
        remedy = (
            "For another instrument, or where the detector is wrong, use data.keep=sound"
            if keep == "violin"
            else "They are silent"
        )
        raise ViolinidError(f"No playing was found in any recording of these. {remedy}:{listing(sorted(lost))}")
    return audible


def _audio_summary(rows: Sequence[Row], features: Mapping[Take, Features], keep: str) -> dict[str, Any]:
    extracted = [(row.take, features[row.take]) for row in rows if row.take.has_pitch]
    seconds, kept = (
        sum(float(each["seconds"].sum()) for _, each in extracted),
        sum(playing_seconds(each) for _, each in extracted),
    )
    empty = [str(take) for take, each in extracted if not playing_seconds(each)]
    return {
        "keep": keep,
        "seconds": seconds,
        "left_out_seconds": max(seconds - kept, 0),
        "without_playing": empty,
    }


def _data_digest(rows: Sequence[Row]) -> str:
    """Tells one data set from another wherever it lies, so that a report can keep their scores apart."""
    digest = lru_cache(file_digest)  # A recording may have many rows.

    def described(row: Row) -> str:
        take = row.take
        files = [file and digest(file) for file in (take.path, take.pitch, take.notes, take.score)]
        return repr((row.label, files, take.start, take.end, take.regions, sorted(row.columns.items())))

    return hashlib.sha256(repr(sorted(map(described, rows))).encode()).hexdigest()[:12]


def _remarks(results: dict[str, Any], method: Method) -> list[str]:
    remarks = []
    if "recording" in results["split"]["shared"]:
        remarks.append(
            "Recordings are shared between training and test: these scores say little about a new recording."
        )
    if not results["new_session_tested"]:
        remarks.append(NO_NEW_SESSION)
    if not results["new_music_tested"]:
        remarks.append(NO_NEW_MUSIC)
    if results["one_players_music"] > results["recording"]["count"] / 2:
        remarks.append(ONE_PLAYERS_MUSIC)
    if method.references.inside:
        remarks.append("Takes of the test side served as each other's references, as asked. They use no label.")
    if method.uses_test_onsets:
        remarks.append(
            "Timing references are means over all performances of a piece, test side included. They use no label."
        )
    if empty := results["audio"]["without_playing"]:
        remarks.append(f"No playing was found in these, so they were left out:{listing(empty)}")
    return remarks


def finetune(settings: FinetuneSettings, folder: Path) -> dict[str, Any]:
    """Fit, score and save a model in ``folder``. Returns what results.json holds."""
    data, label = settings.data, column_name(settings.data.label)
    if data.kind != "target":
        raise ViolinidError(f"data={data.name} is a source task. Use it with `violinid train`.")
    path = data_path(data)
    listed = read_targets(path, data.pattern, label, data.album_from_tags, data.notes_format)
    by_clip = settings.split.by == "clip"
    if not by_clip:
        split_rows(listed, settings.split.by, settings.split.folds, settings.seed, label)  # Fail before the slow part.
    compute = compute_for(settings)
    cache = FeatureCache(Preparation(data.keep, True, data.tracker, data.separate, compute.analysis_device))
    start, has_audio = partial(starting_network, settings=settings), any(row.take.path for row in listed)
    context = Context(settings, cache, folder, compute, start, has_audio)
    method = method_class(settings.model["method"]).build(context)
    mute = [row.take for row in listed if not (row.take.has_pitch and applicable(method.extractors, row.take))]
    if method.needs_audio and mute:
        raise ViolinidError(
            f"model={settings.model['name']} needs audio. Give a path for these, or use model=gestures:{listing(mute)}"
        )

    if data.references and not method.takes_references:
        raise ViolinidError(f"model={settings.model['name']} cannot use data.references. Use model=fusion or gestures.")
    references = read_references(Path(data.references)) if data.references else []

    common: list[Extractor] = [Kept(), Overview(), Gestures(), Measurements()]
    whole = cache.get([row.take for row in listed], common + ([] if by_clip else method.extractors))
    rows, features = _with_playing(listed, whole, data.keep), whole
    duplicates = duplicate_pairs(rows, whole)
    if by_clip:
        rows = cut_into_clips(rows, whole, method.clip_seconds)
        features = cache.get([row.take for row in rows], common + method.extractors)
    spare = None if method.stops_early else GROUPS_TO_SPARE_ONE
    split = split_rows(rows, settings.split.by, settings.split.folds, settings.seed, label, spare)
    refuse_leaks(duplicates, rows, split)
    refuse_learned(method.lineage, rows, split, features)

    cv = CrossValidation(
        rows, [TakeFeatures(row.take, features[row.take]) for row in rows], split, settings.evaluate.by, settings.refit
    )
    log.info("%d takes of %d %ss, split by %s.", len(rows), len(cv.classes), label, split.by)
    if data.references:
        method.references = run_references(references, Path(data.references), cv.extracted, cache, method.extractors)
    folds, (identifier, training_set) = cv.run(method)
    scores = pooled_scores(cv, folds)
    tested = scores["recording"]
    doubts = session_doubts(rows, split, label, rivals(scores["controls"], tested["count"], tested["macro_f1"]))
    new_session = tests_a_new_session(split, doubts)
    calibration = Calibration.fit([each for fold in folds for each in fold.for_model], new_session and settings.refit)

    shared = shared_columns(rows, split, label)
    results: dict[str, Any] = describe_run(settings, path) | {
        "pretrained": method.source or {"pretrained": "none", "sha256": None},
        "split": {
            "by": split.by,
            "folds": len(split.folds),
            "groups": int(split.groups.max()) + 1,
            "shared": shared,
        },
        "evaluate": asdict(settings.evaluate),
        "refit": settings.refit,
        "new_session_tested": new_session,
        "new_music_tested": new_music_tested(rows, split, folds),
        "references": {
            "count": len(references),
            "test_side": bool(method.references.inside) or method.uses_test_onsets,
            "served": float(np.mean(np.hstack([fold.held_out.referenced for fold in folds]))),
        },
        "audio": _audio_summary(listed, whole, data.keep),
        **scores,
    }
    results["data"] |= {"label": label, "digest": _data_digest(listed)}
    results["remarks"] = [*split.remarks, *doubts, *_remarks(results, method)]
    styles = {name: style_of(whole[row.take] for row in listed if row.label == name) for name in cv.classes}
    about = {
        key: results[key]
        for key in (
            "violinid",
            "model",
            "settings",
            "pretrained",
            "split",
            "refit",
            "new_session_tested",
            "new_music_tested",
            "references",
            "recording",
        )
    }
    model = Model(
        identifier,
        cache.preparation,
        calibration,
        styles,
        about
        | {
            "data": data.name,
            "synthetic": results["data"]["synthetic"],
            "pieces": sorted({row.take.piece for row in rows} - {""}),
        },
        training_set,
    )
    if is_main_rank():
        write_finetune_outputs(folder, model, results, cv, folds, decisions(cv, folds), method.histories)
    return results
