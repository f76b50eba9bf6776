"""`violinid identify`."""

import json
import logging
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from violinid.cli.answers import answers, exit_status, model_from
from violinid.cli.paths import expand
from violinid.cli.terminal import complain
from violinid.cli.why import check_report, write_report
from violinid.core.errors import ViolinidError
from violinid.core.take import is_curve
from violinid.inference.model import NO_NEW_SESSION, Identification
from violinid.methods.abilities import UsesTiming

log = logging.getLogger(__name__)
SHOWN = 3
JSON_FIELDS = ("performer", "probabilities", "known", "familiar", "seconds_used", "likeness", "remarks")
LABEL_SUFFIXES = (".csv", ".txt", ".svl")


def _clock(seconds: float) -> str:
    return f"{seconds // 60:.0f}:{seconds % 60:04.1f}"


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
    passages = [f"{_clock(each.start)}–{_clock(each.end)}  {each.performer}" for each in answer.timeline]
    return "\n  ".join([f"{path}: {verdict}", *answer.remarks, *passages])


def _as_json(path: Path, answer: Identification, timeline: bool) -> str:
    fields = {key: getattr(answer, key) for key in JSON_FIELDS}
    return json.dumps(
        {"path": str(path), **fields} | ({"timeline": [asdict(each) for each in answer.timeline]} if timeline else {})
    )


def identify(options: Namespace) -> int:
    check_report(options, paths := expand(options.paths))
    model = model_from(options).with_references(options.references)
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
    failed = []
    for path, answer in answers(model, paths, sounds, options.timeline):
        if isinstance(answer, Identification):
            tqdm.write(_as_json(path, answer, options.timeline) if options.json else _as_text(path, answer))
            write_report(options, model, sounds[0], answer)
            continue
        failed.append(path)
        if options.json:
            tqdm.write(json.dumps({"path": str(path), "error": str(answer)}))
        else:
            complain(answer)
    return exit_status(failed, len(paths))
