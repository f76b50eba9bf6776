"""Opening a model: from our file, from a published name or from one of upstream's files."""

from os import PathLike
from pathlib import Path
from typing import Any

from violinid.analysis.section import AS_RECORDED, Preparation
from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute, pick_device
from violinid.core.settings import FULL_PRECISIONS, PRECISIONS
from violinid.core.tensor_files import load_tensors
from violinid.inference.calibration import Calibration
from violinid.inference.familiarity import TrainingSet
from violinid.inference.model import Model
from violinid.inference.model_file import model_content
from violinid.methods.network import NetworkIdentifier
from violinid.methods.registry import identifier_class
from violinid.networks.published import BLOB_HASHES, DATASETS, blob_hash, published_file
from violinid.networks.registry import backbone_class, backbone_names
from violinid.networks.upstream import import_upstream, upstream_name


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


def _open_upstream(path: Path, weights: dict[str, Any], compute: Compute) -> Model:
    dataset = {digest: key.partition("/")[0] for key, digest in BLOB_HASHES.items()}.get(blob_hash(path))
    identifier = NetworkIdentifier(import_upstream(weights, dataset), "mean", compute)
    return Model(identifier, AS_RECORDED, about={"model": identifier.network.name, "data": dataset})


def open_model(
    model: str | PathLike[str], device: str = "auto", precision: str | None = None, fast_kernels: bool = True
) -> Model:
    """Open a model file, a run folder, a published tagger such as ``mtat/musicnn``, or upstream's ``.pth`` file.

    ``device`` is ``auto``, ``cpu`` or a torch name. With no ``precision``, a model keeps its run's. Nothing in the file
    is imported or run. Raises ViolinidError if it is unusable.
    """
    path, chosen = _locate(str(model)), pick_device(device)
    stored = load_tensors(path)
    if upstream_name(stored):
        return _open_upstream(path, stored, Compute(chosen, str(precision or "auto"), fast_kernels))
    try:
        content = model_content(path, stored)
        trained_in = content["about"].get("settings", {}).get("trainer", {}).get("precision", "auto")
        # Half precision depends on the hardware, so only a run that asked for full precision binds this machine.
        usual = "float32" if PRECISIONS[trained_in] in FULL_PRECISIONS else "auto"
        compute = Compute(chosen, str(precision or usual), fast_kernels)
        preparation = {"separate": False} | content["preparation"]  # An older model learned from mixtures.
        return Model(
            identifier_class(content["method"]).from_state(content["state"], compute),
            Preparation(**preparation, device=compute.analysis_device),
            Calibration(**content["calibration"]),
            content["styles"],
            content["about"],
            TrainingSet.from_state(content["training_set"]) if content.get("training_set") else None,
        )
    except (KeyError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        raise ViolinidError(
            f"{path} is an incomplete model file ({error!r}). Copy it again, or train it anew."
        ) from error
