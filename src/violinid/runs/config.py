"""From conf/ and a user's choices to typed settings. Hydra reads the same files, but is not needed for it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from violinid.core.errors import ViolinidError, require_choice
from violinid.core.settings import FinetuneSettings, Settings, TrainerSettings

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel's, else the checkout's.
CONFIG_FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
KINDS: dict[str, type[Settings]] = {"train": Settings, "finetune": FinetuneSettings}
GROUPS = ("model", "data", "trainer", "callbacks", "logger", "experiment")
# Under these, any name may be given. Whatever receives it refuses one that it does not know.
OPEN = (
    "trainer.",
    "callbacks.",
    "logger.",
    "model.network.",
    "model.views.",
    "training.optimizer_arguments.",
    "training.objective.",
)

Configs = dict[str, dict[str, Any]]  # By a path such as model/musicnn.


def default_configs() -> Configs:
    """The dataclasses' defaults, as the two entries of the defaults lists that have no file."""
    base, fine_tuning = asdict(Settings()), asdict(FinetuneSettings())
    del base["trainer"]["arguments"]
    return {
        "base": base,
        "fine_tuning": {key: value for key, value in fine_tuning.items() if key not in base or key == "training"},
    }


def user_configs() -> Configs:
    """A `model` option for each backbone and method that the user's code has defined so far."""
    from violinid.methods.registry import METHODS  # These load torch, which printing a config does without.
    from violinid.networks.backbone import USER_BACKBONES

    network = {"defaults": [{"/recipe": "tagger"}, "_self_"], "method": "network", "network": {}}
    models = dict.fromkeys(USER_BACKBONES, network)
    models |= {name: {"method": name} for name, each in METHODS.items() if not isinstance(each.method, str)}
    if taken := [name for name in models if (CONFIG_FOLDER / f"model/{name}.yaml").exists()]:
        raise ViolinidError(f"violinid has a model named '{taken[0]}' already. Rename yours.")
    return {f"model/{name}": own | {"name": name, "pretrained": "none"} for name, own in models.items()}


def is_open(key: str, user_model: bool) -> bool:
    """Whether a setting may be given though no config has it. A user's method may have any."""
    return key.startswith(OPEN) or (user_model and key.startswith("model."))


def _read(name: str, stored: Configs) -> tuple[dict[str, Any], list[Any], str]:
    """A config's values, its defaults list, and the key that its values go under."""
    group, _, option = name.rpartition("/")
    content: Any = stored.get(name)
    if content is None:
        files = {file.stem for file in (CONFIG_FOLDER / group).glob("*.yaml")}
        require_choice(
            group, option, sorted(files | {key.partition("/")[2] for key in stored if key.startswith(f"{group}/")})
        )
        text = (CONFIG_FOLDER / f"{name}.yaml").read_text(encoding="utf-8")
        content = OmegaConf.to_container(OmegaConf.create(text))
        if package := re.match(r"# @package (\w+)", text):
            group = package[1].removeprefix("_global_")
    values = {key: value for key, value in content.items() if key not in ("defaults", "hydra")}
    return values, content.get("defaults", []), group


def _layers(name: str, choices: dict[str, str], stored: Configs) -> Iterator[dict[str, Any]]:
    """What to merge, in the order of the defaults lists. ``choices`` gains the options that they choose."""
    values, defaults, package = _read(name, stored)
    for entry in defaults if "_self_" in defaults else [*defaults, "_self_"]:
        if entry == "_self_":
            yield {package: values} if package else values
        elif isinstance(entry, str):
            yield from _layers("/".join([*name.split("/")[:-1], entry]), choices, stored)
        else:
            ((group, option),) = entry.items()
            if group.startswith("optional"):  # Its option follows that of another group: `optional tuning: ${model}`.
                following = f"{group.split()[1]}/{choices[option.strip('${}')]}"
                if (CONFIG_FOLDER / f"{following}.yaml").exists():
                    yield from _layers(following, choices, stored)
            elif not group.startswith("override") and (
                option := choices.setdefault(group := group.lstrip("/"), option)
            ):
                yield from _layers(f"{group}/{option}", choices, stored)


def experiment_for(command: str, experiment: str) -> str:
    """`experiment=paper` is mostly about fine-tuning, so pretraining takes only its front ends."""
    return "paper_pretraining" if (command, experiment) == ("train", "paper") else experiment


def compose(command: str, choices: Mapping[str, str], overrides: Mapping[str, Any]) -> DictConfig:
    """The config of `train` or `finetune`, with an option chosen for some GROUPS and values for some dotted keys."""
    stored = default_configs() | user_configs()
    if "experiment" in choices:
        experiment = experiment_for(command, choices["experiment"])
        entries = (
            item
            for entry in _read(f"experiment/{experiment}", stored)[1]
            if isinstance(entry, dict)
            for item in entry.items()
        )
        choices = {group.removeprefix("override /"): option for group, option in entries} | dict(
            choices, experiment=experiment
        )
    config = OmegaConf.merge(*_layers(command, dict(choices), stored))
    assert isinstance(config, DictConfig)
    OmegaConf.set_struct(config, True)
    for key, value in overrides.items():
        try:
            OmegaConf.update(config, key, value, force_add=is_open(key, f"model/{choices.get('model')}" in stored))
        except OmegaConfBaseException as error:
            raise ViolinidError(
                f"{key} is no setting of {command}, or cannot take a {type(value).__name__}."
            ) from error
    return config


def parse_settings(config: DictConfig, kind: type[Settings]) -> Any:
    """The config as ``kind``. Raises ViolinidError, naming the setting, for a value of the wrong type."""
    try:
        values: Any = OmegaConf.to_container(config, resolve=True)
        own = {field.name for field in fields(TrainerSettings)}
        trainer = values["trainer"]
        arguments = trainer.get("arguments", {}) | {name: value for name, value in trainer.items() if name not in own}
        values["trainer"] = {name: value for name, value in trainer.items() if name in own} | {"arguments": arguments}
        return OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(kind), literal(values)))
    except OmegaConfBaseException as error:
        raise ViolinidError(f"{error.full_key}: {str(error).splitlines()[0]}. Correct that setting.") from error


def literal(value: Any) -> Any:
    """Plain values for a config: paths as text, and text that OmegaConf will not take for an interpolation."""
    if isinstance(value, Mapping):
        return {key: literal(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [literal(each) for each in value]
    return str(value).replace("${", "\\${") if isinstance(value, str | Path) else value
