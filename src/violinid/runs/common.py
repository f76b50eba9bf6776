"""What pretraining and fine-tuning share."""

from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from violinid.core.errors import ViolinidError
from violinid.core.files import data_home
from violinid.core.hardware import Compute, pick_device
from violinid.core.settings import DataSettings, Settings
from violinid.data.demo import demo_manifest, demo_tags_manifest
from violinid.report.sweep import RESULTS_FORMAT

SYNTHETIC = {"demo": demo_manifest, "demo_tags": demo_tags_manifest}


def compute_for(settings: Settings) -> Compute:
    """Where and how a run's networks run."""
    return Compute(pick_device(settings.trainer.accelerator), settings.trainer.precision)


def data_path(data: DataSettings) -> Path:
    given = Path(data.path).expanduser() if data.path else None
    if data.name not in SYNTHETIC:
        return given or data_home() / data.name
    # Only a folder that is new or ours may be filled with synthetic audio.
    if given and given.exists() and not (given / ".lock").exists() and (given.is_file() or any(given.iterdir())):
        raise ViolinidError(
            f"data={data.name} is synthetic, and {given} is not its folder. For your own recordings, add data=manifest."
        )
    return SYNTHETIC[data.name](given)


def describe_run(settings: Settings, path: Path) -> dict[str, Any]:
    """The opening of results.json."""
    used = ("model", "training", "augment") if settings.model["method"] == "network" else ("model",)
    title = path.resolve().parent.name if path.name == "manifest.csv" else path.resolve().name
    title = title if settings.data.name == "manifest" else settings.data.name
    return {
        "format": RESULTS_FORMAT,
        "violinid": metadata.version("violinid"),
        "model": settings.model["name"],
        "seed": settings.seed,
        "settings": {key: asdict(settings)[key] for key in used},
        "data": {
            "name": settings.data.name,
            "title": title,
            "path": str(path),
            "synthetic": settings.data.name in SYNTHETIC,
        },
    }
