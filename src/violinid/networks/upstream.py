"""The import of upstream's flat state dicts into our networks."""

import re
from typing import Any

from torch import Tensor

from violinid.core.errors import ViolinidError
from violinid.core.tags import TAGS
from violinid.core.task import Task
from violinid.networks.network import Network

# The first of these keys that a file has tells its network.
SIGNATURES = {
    "hstft.bw_Q": "harmonic_cnn",
    "pooler.dense.weight": "self_attention",
    "layer11.dense1.weight": "sample_cnn",
    "layers.0.conv.weight": "musicnn",
    "layer5.weight_ih_l0": "crnn",
    "layer7.conv_3.weight": "short_chunk_cnn",
    "layer5.conv.weight": "fcn",
}
MUSICNN_RENAMES: list[tuple[str, Any]] = [
    (r"^layers\.([01])\.", r"filters.tall.\1."),
    (r"^layers\.(\d)\.", lambda match: f"filters.long.{int(match[1]) - 2}."),
    (r"^layer(\d)\.", lambda match: f"middle.layers.{int(match[1]) - 1}."),
]
RENAMES: list[tuple[str, Any]] = [
    (r"^spec\.mel_scale\.fb", "front.bank"),
    (r"^hstft\.bw_Q", "front.sharpness"),
    (r"^(spec|hstft)_bn\.", "front.norm."),
    (
        r"\.(conv|bn)_(\d)\.",
        lambda match: f".{['first', 'second', 'shortcut'][int(match[2]) - 1]}.{match[1]}.",
    ),
    (r"\.dense1\.", ".gate.0."),
    (r"\.dense2\.", ".gate.2."),
    (r"^dense1\.", "neck.dense."),
    (r"^bn\.", "neck.bn."),
    (r"\.bn\.", ".norm."),
    (r"^layer5\.(?=\w+_l\d$)", "recurrent.gru."),
    (r"^encoder\.layer\.", "encoder.layers."),
    (r"attention\.self\.", ""),
    (r"attention\.output\.dense", "merge"),
    (r"attention\.output\.LayerNorm", "attention_norm"),
    (r"intermediate\.dense", "widen"),
    (r"output\.dense", "narrow"),
    (r"output\.LayerNorm", "output_norm"),
    (r"^pooler\.dense", "pooler.0"),
    (r"^", "backbone.stages."),
    (r"^backbone\.stages\.dense2?\.", "head.linear."),
]


def upstream_name(weights: dict[str, Any]) -> str | None:
    """The backbone that a state dict is for, if it is one of upstream's."""
    return next((name for key, name in SIGNATURES.items() if key in weights), None)


def import_upstream(weights: dict[str, Tensor], dataset: str | None) -> Network:
    """The network that the weights are for. The files do not name their tags; ``dataset`` does."""
    name = upstream_name(weights)
    assert name is not None
    arguments: dict[str, Any] = {}
    if "spec.mel_scale.fb" in weights:
        arguments["mels"] = weights["spec.mel_scale.fb"].shape[-1]
    if name == "musicnn":
        arguments["wide"] = len(weights.get("dense1.bias", ())) == 500
    tags = list(TAGS[dataset]) if dataset else [f"tag {number}" for number in range(50)]
    network = Network(name, arguments, Task(tags, multi_label=True))
    own = network.state_dict()
    renamed = {key: own[key] for key in ("head.keys", "head.key_labels")}
    for key, value in weights.items():
        if not key.endswith(".window"):
            for pattern, replacement in (MUSICNN_RENAMES if name == "musicnn" else []) + RENAMES:
                key = re.sub(pattern, replacement, key)
            renamed[key] = value[:, :, None] if value.ndim == 3 else value
    try:
        network.load_state_dict(renamed)
    except RuntimeError as error:
        raise ViolinidError(f"The weights look like {name}'s but do not fit it. Use a published file.") from error
    return network.eval()
