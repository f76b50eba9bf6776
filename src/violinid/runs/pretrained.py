"""What `pretrained=` means. One source of weights never stands in for another."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import torch

from violinid.core.errors import ViolinidError, listing
from violinid.core.files import sha256
from violinid.core.settings import FinetuneSettings
from violinid.core.task import Task
from violinid.inference.loading import open_model
from violinid.methods.network import NetworkIdentifier
from violinid.networks.huggingface import HUGGING_FACE, HuggingFaceEncoder, fetch_encoder
from violinid.networks.network import Network
from violinid.networks.published import DATASETS, SHIPPED, SHIPPED_FILE, published_file

log = logging.getLogger(__name__)


def checkpoint_name(model: str, data: str, run: str) -> str:
    """The name of a pretraining's result in checkpoints/."""
    return f"{model}--{data}--{run}.ckpt"


def _weights_file(model: str, pretrained: str, checkpoints: Path) -> Path:
    if pretrained == SHIPPED:
        return SHIPPED_FILE
    if pretrained in DATASETS:
        return published_file(pretrained, model)
    if Path(pretrained).is_file():
        return Path(pretrained)
    if not pretrained.startswith("local/"):
        raise ViolinidError(
            f"pretrained={pretrained} is no file. Give a file, none, {', '.join(DATASETS)}, {SHIPPED} or local/<data>."
        )
    data = pretrained.removeprefix("local/")
    found = sorted(checkpoints.glob(checkpoint_name(model, data, "*")))
    if not found:
        raise ViolinidError(
            f"{checkpoints}/ has no {model} pretrained on {data}. Run `violinid train model={model} data={data}`."
        )
    if len(found) > 1:
        raise ViolinidError(
            f"Several results fit pretrained={pretrained}. Give one of them as pretrained=FILE:{listing(found, 50)}"
        )
    return found[0]


def _from_hub(name: str, arguments: dict[str, Any]) -> tuple[Network, dict[str, Any]]:
    own, weights = fetch_encoder(name)
    network = Network(HUGGING_FACE, own | arguments, Task(["untrained"]))
    assert isinstance(network.backbone, HuggingFaceEncoder)
    network.backbone.load_encoder(weights)
    digest = hashlib.sha256()
    for key in network.backbone.get_submodule("stages.encoder.model").state_dict():
        digest.update(weights[key].numpy().tobytes())
    return network, {"pretrained": name, "sha256": digest.hexdigest()}


def starting_network(
    name: str, arguments: dict[str, Any], settings: FinetuneSettings
) -> tuple[Network, dict[str, Any] | None]:
    """The network, and a record of where its weights came from. An argument of None follows the weights."""
    arguments = {key: value for key, value in arguments.items() if value is not None}
    torch.manual_seed(settings.seed)
    if settings.pretrained == "none":
        return Network(name, arguments, Task(["untrained"])), None
    if name == HUGGING_FACE and not Path(settings.pretrained).is_file():
        return _from_hub(settings.pretrained, arguments)
    path = _weights_file(name, settings.pretrained, Path(settings.checkpoints))
    model = open_model(path, "cpu")
    identifier = model.identifier
    if not isinstance(identifier, NetworkIdentifier) or identifier.network.name != name:
        other = identifier.network.name if isinstance(identifier, NetworkIdentifier) else "a method that is no network"
        raise ViolinidError(f"{path} holds weights for {other}, not for {name}. Choose weights and a model that match.")
    stored = identifier.network
    # Some networks would take weights of another front end without complaint, and give nonsense.
    for key in (arguments.keys() & stored.arguments.keys()) - {"samples", "k"}:
        if arguments[key] != stored.arguments[key]:
            raise ViolinidError(
                f"{path} was trained with {key}={stored.arguments[key]}, but the model has {key}={arguments[key]}. "
                f"Set model.network.{key}={stored.arguments[key]}, or pretrain with the model's setting."
            )
    network = Network(name, stored.arguments | arguments, stored.task)
    network.backbone.load_state_dict(stored.backbone.state_dict())
    network.lineage = stored.lineage
    if "violinid" in model.about and not stored.lineage.files:  # Formats 1 and 2 name only the set.
        if model.about.get("data") == settings.data.name != "manifest":
            raise ViolinidError(
                f"{path} was trained on data={settings.data.name}, which this run tests on. Use other weights."
            )
        log.warning("%s is too old to record its training takes. Scores are false if this run tests on them.", path)
    label = (
        settings.pretrained
        if settings.pretrained in (*DATASETS, SHIPPED) or settings.pretrained.startswith("local/")
        else path.name
    )
    return network, {"pretrained": label, "sha256": sha256(path)}
