"""Pretraining a backbone on a source task, or on any labelled set of recordings."""

from functools import partial
from pathlib import Path
from typing import Any

import torch

from violinid.core.errors import ViolinidError
from violinid.core.files import write_csv, write_new
from violinid.core.hardware import Compute, is_main_rank
from violinid.core.settings import Settings
from violinid.core.task import Task
from violinid.inference.model import Model
from violinid.methods.network import NetworkIdentifier
from violinid.networks.network import Network
from violinid.networks.registry import backbone_class
from violinid.report.run import run_report
from violinid.runs.common import compute_for, data_path, describe_run
from violinid.runs.folder import MODEL, draft
from violinid.runs.outputs import finish, write_split
from violinid.runs.pretrained import checkpoint_name
from violinid.runs.training_data import read_training_data
from violinid.training.fitting import Fitter, remember_neighbours


def _publish(folder: Path, settings: Settings) -> Path:
    """Copy the result into checkpoints/, under a name that no other result has."""
    result = draft(folder) / MODEL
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
    network = Network(name, arguments, Task(["untrained"]))
    if network.backbone.neighbours and settings.data.kind == "tags":
        raise ViolinidError(
            f"model={name} votes for one class, and data={settings.data.name} has tags. Use model=attention_crnn."
        )
    compute = compute_for(settings)
    fitter = Fitter(settings, compute, folder)
    fitter.check(network)
    data = read_training_data(settings, path, network.backbone, compute, network.lineage)

    torch.manual_seed(settings.seed)
    network = Network(name, arguments, data.task)
    network.lineage = data.lineage
    fit = fitter.fit("pretraining", network, data.sides["train"], data.sides["valid"], recipe)
    remember_neighbours(network, data.sides["train"], compute)
    scores = fitter.test(network, data.sides["test"])
    predicted = scores.pop("predicted")
    results: dict[str, Any] = (
        describe_run(settings, path)
        | data.facts
        | scores
        | {"classes": data.task.classes, "best_epoch": fit.best_epoch, "validation": fit.validation, "remarks": []}
    )
    if is_main_rank():
        about = {key: results[key] for key in ("violinid", "model", "settings", "split", "recording")}
        about |= {"data": settings.data.name, "synthetic": results["data"]["synthetic"]}
        Model(NetworkIdentifier(network, recipe.vote, Compute()), data.preparation, about=about).save(
            draft(folder) / MODEL
        )
        results["checkpoint"] = str(_publish(folder.resolve(), settings))
        write_split(draft(folder), ((1, side, row) for side, rows in data.rows.items() for row in rows))
        tested = zip(data.rows["test"], predicted, strict=True)
        write_csv(
            draft(folder) / "predictions.csv",
            ["path", "label", "predicted"],
            ([row.take.recording, row.label, data.task.classes[best]] for row, best in tested if best >= 0),
        )
        finish(folder, results, run_report(results, {"pretraining": fit.history}))
    return results
