"""`violinid identify`."""

import json
import logging
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from violinid.analysis.annotations import audacity_labels
from violinid.cli.answers import answers, exit_status, model_from
from violinid.cli.paths import expand, output_stems
from violinid.cli.terminal import complain
from violinid.cli.why import check_report, write_report
from violinid.core.errors import ViolinidError
from violinid.core.files import write_new
from violinid.core.take import is_curve
from violinid.core.times import clock
from violinid.inference.answers import NO_NEW_SESSION, Identification
from violinid.inference.timeline import Passage
from violinid.methods.abilities import UsesTiming

log = logging.getLogger(__name__)
SHOWN = 3
JSON_FIELDS = ("performer", "probabilities", "known", "familiar", "seconds_used", "likeness", "remarks")
LABEL_SUFFIXES = (".csv", ".txt", ".svl")


def _label(passage: Passage) -> str:
    return f"{passage.performer} {passage.probability:.2f}" if passage.performer else "unknown"


def _write_labels(stem: Path, timeline: list[Passage]) -> None:
    """Labels that are there already may hold the user's corrections, so they are never replaced."""
    text = audacity_labels(
        np.reshape([(each.start, each.end) for each in timeline], (-1, 2)), list(map(_label, timeline))
    )
    written = write_new(
        stem.with_name(f"{stem.name}.turns.txt"), text.encode(), lambda n: f"{stem.name} ({n}).turns.txt"
    )
    log.info("Labels: %s", written)


def _as_text(path: Path, answer: Identification) -> str:
    best = ", ".join(f"{name} {probability:.2f}" for name, probability in answer.ranking[:SHOWN])
    verdict = (
        "nobody"
        if answer.performer is None
        else f"probably none of them (nearest: {best})"
        if answer.known is False
        else f"cannot tell (nearest: {best})"
        if answer.familiar is False
        else best
    )
    passages = [f"{clock(each.start)}–{clock(each.end)}  {_label(each)}" for each in answer.timeline]
    return "\n  ".join([f"{path}: {verdict}", *answer.remarks, *passages])


def _as_json(path: Path, answer: Identification, timeline: bool) -> str:
    fields = {key: getattr(answer, key) for key in JSON_FIELDS}
    return json.dumps(
        {"path": str(path), **fields} | ({"timeline": [asdict(each) for each in answer.timeline]} if timeline else {})
    )


def identify(options: Namespace) -> int:
    """Print an answer for each take. The status is 1 if a file failed."""
    check_report(options, paths := expand(options.paths))
    model = model_from(options).with_references(options.references).among(options.among)
    if (options.notes or options.regions) and len(paths) > 1:
        raise ViolinidError("--notes and --regions describe one take. Give one audio file with them.")
    sounds = [
        model.audio_input(None, piece=options.piece, notes=path)
        if path.suffix.lower() in LABEL_SUFFIXES and not is_curve(path) and isinstance(model.identifier, UsesTiming)
        else model.audio_input(path, None, options.piece, options.notes, options.regions)
        for path in paths
    ]
    if model.about.get("synthetic"):
        log.info("This model was trained on synthetic audio.")
    elif model.about.get("new_session_tested") is False:
        log.info(NO_NEW_SESSION)
    failed, timeline = [], options.timeline or bool(options.labels)
    stems = dict(zip(paths, output_stems(paths, options.labels), strict=True)) if options.labels else {}
    for path, answer in answers(model, paths, sounds, timeline):
        if isinstance(answer, Identification):
            tqdm.write(_as_json(path, answer, timeline) if options.json else _as_text(path, answer))
            if stems:
                _write_labels(stems[path], answer.timeline)
            write_report(options, model, sounds[0], answer)
            continue
        failed.append(path)
        if options.json:
            tqdm.write(json.dumps({"path": str(path), "error": str(answer)}))
        else:
            complain(answer)
    return exit_status(failed, len(paths))
