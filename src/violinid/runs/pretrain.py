"""Pretraining a backbone on a source task, or on any labelled set of recordings."""

import importlib
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from violinid.analysis.section import AS_RECORDED, Preparation
from violinid.core.errors import ViolinidError, listing
from violinid.core.files import write_csv, write_new
from violinid.core.hardware import Compute, is_main_rank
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
from violinid.features.overview import Overview
from violinid.features.waveform import input_extractors
from violinid.inference.model import Model
from violinid.methods.network import NetworkIdentifier
from violinid.networks.backbone import Backbone
from violinid.networks.network import Network
from violinid.networks.registry import backbone_class, build_backbone
from violinid.report.run import run_report
from violinid.runs.common import compute_for, data_path, describe_run
from violinid.runs.outputs import finish, write_split
from violinid.runs.pretrained import checkpoint_name
from violinid.training.clips import Labelled
from violinid.training.loop import Loop

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Material:
    task: Task
    preparation: Preparation
    rows: dict[str, list[Row]]
    sides: dict[str, Labelled]
    facts: dict[str, Any]  # For results.json.


def _source(settings: Settings, path: Path, backbone: Backbone) -> Material:
    data = settings.data
    corpus: Corpus = importlib.import_module(f"violinid.data.sources.{data.name}").read(path, settings.seed)
    shortest = backbone.samples / backbone.rate if data.shortest_seconds is None else data.shortest_seconds
    tracks, targets, skipped = open_tracks(corpus, backbone, compute_for(settings), data.cache, shortest)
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
    sides = {side: Labelled(list(tracks[side].values()), targets[side]) for side in SIDES}
    facts = {
        "split": {"by": corpus.split_by, "folds": 1, "shared": corpus.shared},
        "coverage": coverage,
        "skipped": skipped,
    }
    return Material(corpus.task, AS_RECORDED, rows, sides, facts)


def _target(settings: Settings, path: Path, backbone: Backbone) -> Material:
    data, label = settings.data, column_name(settings.data.label)
    rows = read_targets(path, data.pattern, label, data.album_from_tags, data.notes_format)
    if settings.split.by == "clip" or settings.split.folds != "1" or not all(row.take.path for row in rows):
        raise ViolinidError(
            "Pretraining needs audio and one split of whole recordings. For folds or clips, use `violinid finetune`."
        )
    cache = FeatureCache(Preparation(data.keep, True, data.tracker))
    features = cache.get([row.take for row in rows], [Overview(), *input_extractors(backbone, compute_for(settings))])
    tracks = {row.take: WaveTrack(features[row.take], backbone) for row in rows}
    skipped = {str(take): "no playing was found" for take, track in tracks.items() if not track.length}
    rows = [row for row in rows if tracks[row.take].length]
    if not rows:
        raise ViolinidError(f"No violin was found in {path}. For another instrument, use data.keep=sound.")
    split = split_rows(rows, settings.split.by, 1, settings.seed, label)
    refuse_leaks(duplicate_pairs(rows, features), rows, split)
    labels, members = codes([row.label for row in rows]), vars(split.folds[0])
    return Material(
        Task(list(dict.fromkeys(row.label for row in rows))),
        cache.preparation,
        {side: [rows[index] for index in own] for side, own in members.items()},
        {side: Labelled([tracks[rows[index].take] for index in own], labels[own]) for side, own in members.items()},
        {
            "split": {"by": split.by, "folds": 1, "shared": shared_columns(rows, split, label)},
            "skipped": skipped,
        },
    )


def _publish(result: Path, settings: Settings) -> Path:
    """Copy the result into checkpoints/, under a name that no other result has."""
    folder = result.resolve().parent
    run = f"{folder.parent.name}_{folder.name}" if folder.name.isdigit() else folder.name  # A sweep numbers its jobs.
    name = partial(checkpoint_name, settings.model["name"], settings.data.name)
    return write_new(Path(settings.checkpoints, name(run)), result.read_bytes(), lambda number: name(f"{run}_{number}"))


def pretrain(settings: Settings, folder: Path) -> dict[str, Any]:
    """Train, test and save a network in ``folder``. Returns what results.json holds."""
    name, recipe = settings.model["name"], settings.training
    if settings.model["method"] != "network":
        raise ViolinidError(
            f"model={name} is no network, so it has nothing to pretrain. Use it with `violinid finetune`."
        )
    chosen = {key: value for key, value in settings.model["network"].items() if value is not None}
    arguments = backbone_class(name).source_arguments.get(settings.data.name, {}) | chosen
    path = data_path(settings.data)
    backbone = build_backbone(name, arguments)
    if backbone.neighbours and settings.data.kind == "tags":
        raise ViolinidError(
            f"model={name} votes for one class, and data={settings.data.name} has tags. Use model=attention_crnn."
        )
    material = (_target if settings.data.kind == "target" else _source)(settings, path, backbone)

    torch.manual_seed(settings.seed)
    network = Network(name, arguments, material.task)
    loop = Loop(settings.trainer, settings.seed, folder, bool(settings.resume))
    train, valid, test = (material.sides[side] for side in SIDES)
    progress = loop.fit("pretraining", network, train, valid if valid.tracks else None, recipe, settings.augment)
    loop.remember_neighbours(network, train)
    scores = loop.test(network, test, recipe)
    predicted = scores.pop("predicted")
    results: dict[str, Any] = (
        describe_run(settings, path)
        | material.facts
        | scores
        | {"classes": material.task.classes, "best_epoch": progress.best_epoch, "remarks": []}
    )
    if is_main_rank():
        about = {key: results[key] for key in ("violinid", "model", "settings", "split", "recording")}
        about |= {"data": settings.data.name, "synthetic": results["data"]["synthetic"]}
        Model(NetworkIdentifier(network, recipe.vote, Compute()), material.preparation, about=about).save(
            folder / "model.ckpt"
        )
        results["checkpoint"] = str(_publish(folder / "model.ckpt", settings))
        write_split(folder, ((1, side, row) for side, rows in material.rows.items() for row in rows))
        tested = zip(material.rows["test"], predicted, strict=True)
        write_csv(
            folder / "predictions.csv",
            ["path", "label", "predicted"],
            ([row.take.recording, row.label, material.task.classes[best]] for row, best in tested),
        )
        finish(folder, results, run_report(results, {"pretraining": progress.history}))
    return results
