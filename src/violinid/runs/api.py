"""`violinid.finetune`, `violinid.train` and `violinid.setup`: the commands' runs, from Python and without Hydra."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, is_dataclass
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from omegaconf import DictConfig

from violinid.core.errors import ViolinidError
from violinid.core.hardware import pick_device
from violinid.core.settings import DataSettings, EvaluateSettings, Recipe, RemixSettings, SplitSettings, TrainerSettings
from violinid.core.user_code import import_files
from violinid.inference.loading import open_model
from violinid.inference.model import Model
from violinid.networks.backbone import Backbone
from violinid.runs.config import CONFIG_FOLDER, GROUPS, compose, literal
from violinid.runs.launch import checked_settings, launch

if TYPE_CHECKING:
    from violinid.runs.own_trainer import Setup

File = str | PathLike[str]
Data = File | DataSettings | Mapping[str, Any] | None


class RunOptions(TypedDict, total=False):
    """The commands' settings. A mapping changes only what it names; that of `model` or `data` may hold the `name`."""

    model: str | type[Backbone] | Mapping[str, Any]
    experiment: str
    split: SplitSettings | Mapping[str, Any]
    training: Recipe | Mapping[str, Any]
    trainer: str | TrainerSettings | Mapping[str, Any]
    callbacks: str | Mapping[str, Any]
    logger: str | Mapping[str, Any]
    augment: Mapping[str, float]
    seed: int
    resume: File
    checkpoints: File
    code: list[File]


class FinetuneOptions(RunOptions, total=False):
    """Those of fine-tuning."""

    pretrained: File
    evaluate: EvaluateSettings | Mapping[str, Any]
    remix: RemixSettings | Mapping[str, Any]
    refit: bool


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    results: dict[str, Any]  # What results.json holds.
    device: str = "auto"

    @cached_property
    def model(self) -> Model:
        """The saved model, opened on the run's device."""
        return open_model(self.folder, self.device)


def _dotted(key: str, value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping) and value:
        return {name: each for part, own in value.items() for name, each in _dotted(f"{key}.{part}", own).items()}
    return {key: literal(Path(value) if isinstance(value, PathLike) else value)}


def _configured(command: str, data: Data, options: Mapping[str, Any]) -> tuple[DictConfig, list[str]]:
    """The config, and the keys that the caller gave."""
    options = {key: value for key, value in (dict(options) | {"data": data}).items() if value is not None}
    import_files(options.get("code", ()))
    is_set = isinstance(data, str) and (CONFIG_FOLDER / f"data/{data}.yaml").is_file() and not Path(data).exists()
    if isinstance(data, str | PathLike) and not is_set:
        options["data"] = {"path": data}
    choices: dict[str, str] = {}
    overrides: dict[str, Any] = {}
    implied: set[str] = set()
    for key, value in options.items():
        if is_dataclass(value) and not isinstance(value, type):  # All its fields count, but only changes were given.
            usual, value = _dotted(key, asdict(type(value)())), asdict(value)
            implied |= {name for name, each in _dotted(key, value).items() if name in usual and each == usual[name]}
            value |= value.pop("arguments", {})
        if key in GROUPS and not isinstance(value, Mapping):
            choices[key], value = getattr(value, "__name__", value), {}
        elif key in ("model", "data"):
            value = dict(value)
            if name := value.pop("name", "manifest" if key == "data" and "path" in value else None):
                choices[key] = getattr(name, "__name__", name)
        if key == "logger" and "_target_" in value:
            choices[key] = "none"  # TensorBoard's arguments are not for another class.
        if value != {}:
            overrides |= _dotted(key, value)
    given = [key for key in [*choices, *overrides] if key not in implied]
    return compose(command, choices, overrides), given


def _run(command: str, data: Data, out: File | None, force: bool, options: Mapping[str, Any]) -> Run:
    if resume := options.get("resume"):
        if data or out or len(options) > 1:
            raise ViolinidError("resume continues one run with its own settings. Give nothing else beside it.")
        out = resume
    config, given = _configured(command, data, options)
    folder = Path(out or f"runs/{datetime.now():%Y-%m-%d_%H-%M-%S_%f}").expanduser().absolute()
    return Run(folder, launch(command, config, given, folder, force), str(pick_device(config.trainer.accelerator)))


def finetune(
    data: Data = None, *, out: File | None = None, force: bool = False, **options: Unpack[FinetuneOptions]
) -> Run:
    """Learn to tell performers apart, score the result and save the model in ``out``, as `violinid finetune` does.

    ``data`` is a folder, a manifest, the name of a set or its settings. ``force`` replaces files that are in the way.
    Raises ViolinidError for what you can mend.
    """
    return _run("finetune", data, out, force, options)


def train(data: Data = None, *, out: File | None = None, force: bool = False, **options: Unpack[RunOptions]) -> Run:
    """Pretrain a network on a source set or on your own recordings, as `violinid train` does."""
    return _run("train", data, out, force, options)


def setup(data: Data = None, **options: Unpack[FinetuneOptions]) -> "Setup":
    """A LightningModule and its DataModule for your own Trainer, from the settings of ``finetune``."""
    from violinid.runs.own_trainer import prepare  # It brings in Lightning, which most methods do without.

    config, given = _configured("finetune", data, {"model": "musicnn"} | dict(options))
    return prepare(checked_settings("finetune", config, given), given)
