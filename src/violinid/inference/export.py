"""A network as ONNX, with what a caller needs to know in its metadata."""

import json
import logging
import warnings

import torch
from torch import Tensor, nn

from violinid.core.errors import ViolinidError
from violinid.core.overwrite import signature
from violinid.inference.model import Model
from violinid.methods.network import NetworkIdentifier
from violinid.networks.network import Network

KEPT = {
    "violin": "cut out all but the violin's playing (`violinid notes` finds it), ",
    "sound": "cut out silence, ",
    "all": "",
}


class _LogitsAndEmbeddings(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = self.network.backbone(clips)
        return self.network.head(embeddings), embeddings


def _metadata(model: Model, identifier: NetworkIdentifier) -> dict[str, str]:
    backbone, preparation = identifier.network.backbone, model.preparation
    shape = f"(batch, {'2, ' * bool(backbone.melody)}{backbone.samples})"
    steps = f"mix to mono, resample to {backbone.rate} Hz, {KEPT[preparation.keep]}"
    steps += "bring it to -23 LUFS, " * preparation.normalise
    if backbone.input != "wave":
        steps = f"compute the {backbone.input} as violinid's extractor of that name does, "
    steps += "and cut it into clips, looping a take that is shorter than one."
    if backbone.melody:
        steps += f" Row 0 is the wave; row 1 is CREPE {backbone.melody}'s Hz at each sample, 0 where unvoiced."
    if identifier.multi_label:
        pooling = "A tag's probability is the mean sigmoid over a take's clips."
    else:
        votes = "share of the clips' votes" if identifier.vote == "majority" else "mean log-softmax of the clips"
        pooling = f"A take's scores are the {votes}; violinid calibrates those before it gives probabilities."
    return {
        "classes": json.dumps(model.classes),
        "sample_rate": str(backbone.rate),
        "clip_samples": str(backbone.samples),
        "multi_label": json.dumps(identifier.multi_label),
        "input": f"Input: `clips`, {shape} float32: {backbone.samples / backbone.rate:.3g} s at {backbone.rate} Hz.",
        "preparation": f"Left to the caller: {steps}",
        "output": f"Outputs: `logits`, in the order of `classes` in the metadata, and `embeddings`. {pooling}",
    }


def export_onnx(model: Model) -> tuple[bytes, dict[str, str]]:
    """The ONNX file, front end included and for any batch size, and its metadata. Raises ViolinidError."""
    identifier = model.identifier
    if not isinstance(identifier, NetworkIdentifier):
        raise ViolinidError("Only a network can be exported, and this model is none. Train one, such as model=musicnn.")
    try:
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise ViolinidError("Exporting needs the onnx extra: pip install onnx onnxscript") from error
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    network = identifier.network
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _LogitsAndEmbeddings(network).eval(),
                (network.silence(2),),
                input_names=["clips"],
                output_names=["logits", "embeddings"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ViolinidError(f"torch cannot export {network.name}: {error.__cause__ or error}") from error
    assert program
    if isinstance((program.model.graph.inputs[0].shape or [1])[0], int):
        raise ViolinidError(f"{network.name} allows only one batch size. In its code, write x.shape[0] for len(x).")
    metadata = _metadata(model, identifier)
    program.model.doc_string = signature("export")
    program.model.metadata_props.update(metadata)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, which hold the user's paths.
    return program.model_proto.SerializeToString(), metadata
