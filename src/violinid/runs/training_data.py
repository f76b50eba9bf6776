"""A source set, or one split of the user's recordings, as tracks for a network."""

import importlib
import logging
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from violinid.analysis.section import Preparation
from violinid.core.errors import ViolinidError, listing
from violinid.core.hardware import Compute
from violinid.core.lineage import Lineage, file_digest, name_digest
from violinid.core.parallel import threaded
from violinid.core.settings import Settings
from violinid.core.take import Row, Take
from violinid.core.task import Task
from violinid.data.duplicates import duplicate_pairs, refuse_leaks
from violinid.data.manifest import column_name
from violinid.data.sources.corpus import SIDES, Corpus
from violinid.data.sources.tracks import open_tracks
from violinid.data.splits import codes, shared_columns, split_rows
from violinid.data.targets import read_targets
from violinid.data.tracks import WaveTrack
from violinid.features.cache import FeatureCache
from violinid.features.extractor import applicable
from violinid.features.overview import Overview
from violinid.features.waveform import input_extractors
from violinid.networks.backbone import Backbone
from violinid.runs.leaks import refuse_learned
from violinid.training.sampler import LabelledTracks, piece_numbers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """The three sides of one split."""

    task: Task
    preparation: Preparation
    rows: dict[str, list[Row]]
    sides: dict[str, LabelledTracks]
    lineage: Lineage  # Of the training and the validation side.
    facts: dict[str, Any]  # For results.json.


def _source(settings: Settings, path: Path, backbone: Backbone, compute: Compute) -> TrainingData:
    data = settings.data
    read = importlib.import_module(f"violinid.data.sources.{data.name}").read
    corpus: Corpus = read(path, settings.seed, data.without) if data.without else read(path, settings.seed)
    shortest = backbone.samples / backbone.rate if data.shortest_seconds is None else data.shortest_seconds
    tracks, targets, skipped = open_tracks(corpus, backbone, compute, data.cache, shortest)
    coverage = {side: {"used": len(tracks[side]), "listed": part.listed} for side, part in corpus.parts.items()}
    log.info(
        "Using %s.",
        ", ".join(f"{each['used']:,} of {each['listed']:,} {side} tracks" for side, each in coverage.items()),
    )
    if skipped:
        log.info(
            "Skipped (results.json lists all):%s",
            listing((f"{name}: {why}" for name, why in skipped.items()), 5),
        )
    names = np.array(corpus.task.classes)
    rows = {
        side: [
            Row(Take(Path(name)), "; ".join(np.atleast_1d(names[target])))
            for name, target in zip(tracks[side], targets[side], strict=True)
        ]
        for side in SIDES
    }
    digests = {side: list(threaded(file_digest, map(Path, tracks[side]))) for side in SIDES}
    pieces = {
        side: part.pieces[[name in tracks[side] for name in part.paths]]
        for side, part in corpus.parts.items()
        if part.pieces is not None
    }
    sides = {
        side: LabelledTracks(
            list(tracks[side].values()), targets[side], pieces.get(side), zlib.crc32(np.array(digests[side]).tobytes())
        )
        for side in SIDES
    }
    facts = {
        "split": {"by": corpus.split_by, "folds": 1, "shared": corpus.shared},
        "coverage": coverage,
        "skipped": skipped,
    }
    learned = digests["train"] + digests["valid"]
    if corpus.curves:  # They are often thinned or converted, and have no fingerprint.
        learned += map(name_digest, [*tracks["train"], *tracks["valid"]])
    return TrainingData(corpus.task, corpus.preparation, rows, sides, Lineage(frozenset(learned)), facts)


def _target(settings: Settings, path: Path, backbone: Backbone, compute: Compute, learned: Lineage) -> TrainingData:
    data, label = settings.data, column_name(settings.data.label)
    extractors = input_extractors(backbone, compute)
    rows = read_targets(path, data.pattern, label, data.album_from_tags, data.notes_format)
    if (
        settings.split.by == "clip"
        or settings.split.folds not in ("1", "auto")
        or not all(row.take.has_pitch and applicable(extractors, row.take) for row in rows)
    ):
        raise ViolinidError(
            "This needs audio and one split of whole recordings. For folds or clips, use `violinid finetune`."
        )
    cache = FeatureCache(Preparation(data.keep, True, data.tracker, data.separate))
    features = cache.get([row.take for row in rows], [Overview(), *extractors])
    tracks = {row.take: WaveTrack(features[row.take], backbone) for row in rows}
    skipped = {str(take): "no playing was found" for take, track in tracks.items() if not track.length}
    rows = [row for row in rows if tracks[row.take].length]
    if not rows:
        raise ViolinidError(f"No violin was found in {path}. For another instrument, use data.keep=sound.")
    split = split_rows(rows, settings.split.by, 1, settings.seed, label)
    refuse_leaks(duplicate_pairs(rows, features), rows, split)
    refuse_learned(learned, rows, split, features)
    pieces = piece_numbers([row.take for row in rows])
    labels, members = codes([row.label for row in rows]), vars(split.folds[0])
    return TrainingData(
        Task(list(dict.fromkeys(row.label for row in rows))),
        cache.preparation,
        {side: [rows[index] for index in own] for side, own in members.items()},
        {
            side: LabelledTracks([tracks[rows[index].take] for index in own], labels[own], pieces[own])
            for side, own in members.items()
        },
        Lineage.of((rows[index].take, features[rows[index].take]) for index in (*members["train"], *members["valid"])),
        {
            "split": {"by": split.by, "folds": 1, "shared": shared_columns(rows, split, label)},
            "skipped": skipped,
        },
    )


def read_training_data(
    settings: Settings, path: Path, backbone: Backbone, compute: Compute, learned: Lineage
) -> TrainingData:
    """Raises ViolinidError if the test side is in ``learned``, the lineage of the weights that training starts from."""
    if settings.data.kind == "target":
        return _target(settings, path, backbone, compute, learned)
    return _source(settings, path, backbone, compute)
