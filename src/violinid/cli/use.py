"""The commands that use a model."""

import io
import json
import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from violinid.cli.paths import expand
from violinid.cli.terminal import complain, print_table
from violinid.errors import ViolinidError, listing
from violinid.files import write_bytes, write_csv, write_text
from violinid.hardware import tune_gpu
from violinid.listening import Sound
from violinid.model import NO_NEW_SESSION, NO_VIOLIN, Identification, Model
from violinid.model_file import open_model
from violinid.parallel import progress

log = logging.getLogger(__name__)
SHOWN = 3
LABEL_SUFFIXES = (".csv", ".txt", ".svl")


def _open(options: Namespace) -> Model:
    tune_gpu()
    return open_model(options.model, options.device)


def _answers(
    model: Model, paths: Sequence[Path], sounds: Sequence[Sound], timeline: bool = False
) -> Iterator[tuple[Path, Identification | ViolinidError]]:
    return zip(paths, progress(model.identify_many(sounds, timeline), "Listening", total=len(paths)), strict=True)


def _status(failed: Sequence[Path], total: int) -> int:
    if failed and total > 1:
        log.info("%d of %d files failed:%s", len(failed), total, listing(failed))
    return int(bool(failed))


def _clock(seconds: float) -> str:
    return f"{seconds // 60:.0f}:{seconds % 60:04.1f}"


def _as_text(path: Path, answer: Identification) -> str:
    best = ", ".join(f"{name} {probability:.2f}" for name, probability in answer.ranking[:SHOWN])
    verdict = (
        "nobody"
        if answer.performer is None
        else f"probably none of them (nearest: {best})"
        if answer.known is False
        else best
    )
    passages = [f"{_clock(each.start)}–{_clock(each.end)}  {each.performer}" for each in answer.timeline]
    return "\n  ".join([f"{path}: {verdict}", *answer.remarks, *passages])


def _as_json(path: Path, answer: Identification, timeline: bool) -> str:
    fields = {key: getattr(answer, key) for key in ("performer", "probabilities", "known", "likeness", "remarks")}
    return json.dumps(
        {"path": str(path), **fields} | ({"timeline": [asdict(each) for each in answer.timeline]} if timeline else {})
    )


def identify(options: Namespace) -> int:
    model, paths = _open(options), expand(options.paths)
    if (options.notes or options.regions) and len(paths) > 1:
        raise ViolinidError("--notes and --regions describe one take. Give one audio file with them.")
    sounds = [
        model.sound(None, piece=options.piece, notes=path)
        if path.suffix.lower() in LABEL_SUFFIXES and model.identifier.reads_onsets
        else model.sound(path, None, options.piece, options.notes, options.regions)
        for path in paths
    ]
    if model.about.get("synthetic"):
        log.info("This model was trained on synthetic audio.")
    elif model.about.get("new_session_tested") is False:
        log.info(NO_NEW_SESSION)
    failed = []
    for path, answer in _answers(model, paths, sounds, options.timeline):
        if isinstance(answer, Identification):
            tqdm.write(_as_json(path, answer, options.timeline) if options.json else _as_text(path, answer))
            continue
        failed.append(path)
        if options.json:
            tqdm.write(json.dumps({"path": str(path), "error": str(answer)}))
        else:
            complain(answer)
    return _status(failed, len(paths))


def embed(options: Namespace) -> int:
    suffix = options.out.suffix.lower()
    if suffix not in (".npz", ".npy", ".csv"):
        raise ViolinidError(f"--out {options.out}: choose a name that ends in .npz, .npy or .csv.")
    model, paths = _open(options), expand(options.paths)
    vectors, failed = {}, []
    for path, answer in _answers(model, paths, [model.sound(path) for path in paths]):
        if isinstance(answer, Identification) and answer.embedding is not None:
            vectors[str(path)] = answer.embedding.astype(np.float32)
        else:
            failed.append(path)
            complain(answer if isinstance(answer, ViolinidError) else ViolinidError(f"{path}: {NO_VIOLIN}"))
    if vectors:
        matrix, content = np.array(list(vectors.values())), io.BytesIO()
        if suffix == ".csv":
            write_csv(
                options.out,
                ["path", *(f"e{index}" for index in range(matrix.shape[1]))],
                ([path, *row] for path, row in vectors.items()),
            )
        elif suffix == ".npy":  # It has no names, so a file that failed keeps its row, as NaN.
            np.save(content, np.array([vectors.get(str(path), matrix[0] * np.nan) for path in paths]))
        else:
            np.savez(content, paths=np.array(list(vectors)), embeddings=matrix)
        if content.tell():
            write_bytes(options.out, content.getvalue())
        print(f"Wrote {len(matrix)} embeddings of {matrix.shape[1]} values to {options.out}")
    return _status(failed, len(paths))


def enroll(options: Namespace) -> int:
    if options.out.exists():
        raise ViolinidError(f"{options.out} exists, and a model is never overwritten. Choose a new name for --out.")
    model = _open(options).enroll(options.name, expand(options.paths))
    model.save(options.out)
    print(f"{options.out} knows {len(model.classes)} performers, now with {model.classes[-1]}.")
    return 0


def verify(options: Namespace) -> int:
    verdict = _open(options).verify(options.first, options.second)
    if options.json:
        print(json.dumps(asdict(verdict)))
    elif verdict.probability is None:
        print(f"Similarity {verdict.similarity:.2f}. This model had no held-out pairs to judge that by.")
    else:
        print(
            f"{'One player' if verdict.same else 'Two players'}: similarity {verdict.similarity:.2f}, "
            f"probability of one player {verdict.probability:.2f}"
        )
    return 0


def compare(options: Namespace) -> int:
    from violinid.report.compare import compare as compare_take

    comparison = compare_take(_open(options), options.take)
    page = options.out or Path(f"{options.take.stem}.compare.html")
    write_text(page, comparison.html())
    print_table(comparison.table())
    print("", *comparison.remarks, *comparison.sentences(), f"Plots: {page}", sep="\n")
    return 0
