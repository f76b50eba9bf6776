"""The model file: everything needed to use a model, as tensors and plain types."""

import importlib
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from violinid.analysis.section import AS_RECORDED, Preparation
from violinid.core.errors import ViolinidError
from violinid.core.hardware import pick_device
from violinid.core.tensor_files import load_tensors, save_tensors
from violinid.inference.calibration import Calibration
from violinid.inference.model import Model
from violinid.methods.network import NetworkIdentifier
from violinid.networks.backbone import backbone_class, backbone_names
from violinid.networks.published import BLOB_HASHES, DATASETS, blob_hash, published_file
from violinid.networks.upstream import import_upstream, upstream_name

FORMAT, VERSION = "violinid", 2  # Format 1 lacks only things that are optional, so it opens as it is.
# Imported on demand, so that opening a network does not wait for the other methods' libraries.
IDENTIFIERS = {
    "network": ("network", "NetworkIdentifier"),
    "views": ("fusion", "FusedIdentifier"),
    "statistical": ("statistical", "StatisticalIdentifier"),
    "note_voter": ("baselines", "NoteVoter"),
}


def _packed(value: Any) -> Any:
    """NumPy arrays, which the safe loader refuses, become marked tensors."""
    if isinstance(value, np.ndarray):
        return ("array", torch.tensor(np.ascontiguousarray(value)))
    if isinstance(value, dict):
        return {key: _packed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_packed(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(value: Any) -> Any:
    if isinstance(value, tuple):
        return value[1].numpy()
    if isinstance(value, dict):
        return {key: _unpacked(each) for key, each in value.items()}
    return [_unpacked(each) for each in value] if isinstance(value, list) else value


def save_model(model: Model, path: Path) -> None:
    content = {
        "format": FORMAT,
        "version": VERSION,
        "method": model.identifier.kind,
        "classes": model.classes,
        "state": model.identifier.state(),
        "preparation": asdict(model.preparation),
        "calibration": asdict(model.calibration),
        "styles": model.styles,
        "about": model.about,
    }
    save_tensors(path, _packed(content))


def _locate(name: str) -> Path:
    path = Path(name)
    if path.is_dir() and (path / "model.ckpt").is_file():
        return path / "model.ckpt"
    if path.is_file():
        return path
    dataset, _, network = name.partition("/")
    for model in backbone_names() if dataset in DATASETS else ():
        if network in (model, backbone_class(model).published_as):
            return published_file(dataset, model)
    raise ViolinidError(f"{name} is no model file. Give a run's model.ckpt, or a published name such as mtat/musicnn.")


def _open_upstream(path: Path, weights: dict[str, Any], device: torch.device) -> Model:
    dataset = {digest: key.partition("/")[0] for key, digest in BLOB_HASHES.items()}.get(blob_hash(path))
    identifier = NetworkIdentifier(import_upstream(weights, dataset), "mean", device)
    return Model(identifier, AS_RECORDED, about={"model": identifier.network.name, "data": dataset})


def open_model(name: str | PathLike[str], device_name: str = "auto") -> Model:
    path, device = _locate(str(name)), pick_device(device_name)
    content = load_tensors(path)
    if upstream_name(content):
        return _open_upstream(path, content, device)
    if content.get("format") != FORMAT or not isinstance(content.get("version"), int):
        raise ViolinidError(
            f"{path} is not a violinid model file. Use a run's model.ckpt, or a published tagger's .pth file."
        )
    if content["version"] > VERSION:
        raise ViolinidError(
            f"{path} has format {content['version']}, and this violinid reads up to {VERSION}. Upgrade violinid."
        )
    try:
        content = _unpacked(content)
        module, kind = IDENTIFIERS[content["method"]]
        identifier = getattr(importlib.import_module(f"violinid.methods.{module}"), kind).from_state(
            content["state"], device
        )
        return Model(
            identifier,
            Preparation(**content["preparation"]),
            Calibration(**content["calibration"]),
            content["styles"],
            content["about"],
        )
    except (KeyError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        raise ViolinidError(
            f"{path} is an incomplete model file ({error!r}). Copy it again, or train it anew."
        ) from error
