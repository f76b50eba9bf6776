"""What pretraining and fine-tuning share."""

from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from violinid.core.errors import ViolinidError
from violinid.core.files import data_home
from violinid.core.hardware import Compute, pick_device
from violinid.core.settings import DataSettings, Settings
from violinid.data.demo import demo_manifest, demo_players_manifest, demo_tags_manifest
from violinid.report.sweep import RESULTS_FORMAT

SYNTHETIC = {"demo": demo_manifest, "demo_players": demo_players_manifest, "demo_tags": demo_tags_manifest}
# Of the data's settings, those that change no score or that results record elsewhere.
IMMATERIAL = {"name", "kind", "path", "cache", "label", "fusion_pretrained"}


def compute_for(settings: Settings) -> Compute:
    """Where and how a run's networks run."""
    trainer = settings.trainer
    device = pick_device(trainer.accelerator)
    if device.type == "cuda" and isinstance(trainer.devices, list) and trainer.devices:
        device = pick_device(f"cuda:{trainer.devices[0]}")
    return Compute(device, str(trainer.precision), trainer.fast_kernels)


def data_path(data: DataSettings) -> Path:
    """The manifest or folder to read. A synthetic set is made on first use."""
    given = Path(data.path).expanduser() if data.path else None
    if data.name not in SYNTHETIC:
        return given or data_home() / data.name
    # Only a folder that is new or ours may be filled with synthetic audio.
    if given and given.exists() and not (given / ".lock").exists() and (given.is_file() or any(given.iterdir())):
        raise ViolinidError(
            f"data={data.name} is synthetic, and {given} is not its folder. For your own recordings, add data=manifest."
        )
    return SYNTHETIC[data.name](given)


def _recorded(settings: Settings) -> dict[str, Any]:
    """Every setting that can move a score, beside the seed, the split and the weights."""
    values = asdict(settings)
    recorded = {
        "model": values["model"],
        "data": {key: value for key, value in values["data"].items() if key not in IMMATERIAL},
        "trainer": {"precision": str(settings.trainer.precision), "fast_kernels": settings.trainer.fast_kernels},
    }
    if settings.model["method"] == "network":
        recorded["trainer"] |= {
            key: values["trainer"][key] for key in ("devices", "num_nodes")
        } | settings.trainer.arguments
        recorded |= {key: values[key] for key in ("training", "augment", "callbacks")}
    if "remix" in values and settings.model["method"] in ("network", "views"):
        recorded["remix"] = values["remix"]
    return recorded


def uses_tensorboard(settings: Settings) -> bool:
    """Whether the logger is TensorBoard's."""
    return settings.logger.get("_target_", "").endswith("TensorBoardLogger")


def describe_run(settings: Settings, path: Path) -> dict[str, Any]:
    """The opening of results.json."""
    title = path.resolve().parent.name if path.name == "manifest.csv" else path.resolve().name
    title = title if settings.data.name == "manifest" else settings.data.name
    return {
        "format": RESULTS_FORMAT,
        "violinid": metadata.version("violinid"),
        "model": settings.model["name"],
        "seed": settings.seed,
        "tensorboard": uses_tensorboard(settings),
        "settings": _recorded(settings),
        "data": {
            "name": settings.data.name,
            "title": title,
            "path": str(path),
            "synthetic": settings.data.name in SYNTHETIC,
        },
    }
