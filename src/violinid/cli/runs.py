"""`violinid train` and `violinid finetune`: the only code that knows Hydra."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from violinid.allocator import keep_pages
from violinid.cli.summary import print_summary
from violinid.cli.terminal import complain, show_notices
from violinid.core.errors import ViolinidError
from violinid.core.files import read_text, write_bytes, write_text
from violinid.core.settings import FinetuneSettings, Settings

PACKAGE = Path(__file__).resolve().parents[1]
CONFIG_FOLDER = (
    PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
)  # A wheel's, else the checkout's.
PATH_SETTINGS = ("data.path", "data.pattern", "pretrained", "resume", "checkpoints", "hydra.run.dir")
FLAGS_WITH_VALUES = (
    "--cfg",
    "-c",
    "--package",
    "-p",
    "--info",
    "-i",
    "--config-dir",
    "-cd",
    "--config-name",
    "-cn",
)


def _quoted(text: str) -> str:
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()


def _overrides(command: str, arguments: list[str]) -> list[str]:
    """Hydra's arguments. Its grammar refuses commas, brackets and accents, so paths are quoted for it."""
    flags, overrides, recordings = [], [], []
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    for before, argument in zip(["", *arguments], arguments, strict=False):
        key, is_setting, value = argument.partition("=")
        if argument.startswith("-") or before in FLAGS_WITH_VALUES:
            flags.append(argument)
        elif command == "finetune" and (Path(argument).exists() or not (is_setting or argument.startswith("~"))):
            recordings.append(argument)
        elif (
            key in PATH_SETTINGS
            and value not in ("", "null")
            and value[0] not in "'\"$"
            and "${" not in value
            and not (sweeping and "," in value)
        ):
            overrides.append(f"{key}={_quoted(value)}")
        elif command == "train" and argument == "experiment=paper":  # The rest of it is about fine-tuning.
            overrides.append("experiment=paper_pretraining")
        else:
            overrides.append(argument)
    if len(recordings) > 1:
        raise ViolinidError(
            f"Give one folder or manifest, not {len(recordings)}. Put quotes round a path with spaces, "
            "and write settings as key=value."
        )
    overrides = [f"data.path={_quoted(path)}" for path in recordings] + overrides
    given = dict(override.partition("=")[::2] for override in overrides)
    if (
        command == "finetune"
        and "data.path" in given
        and "data" not in given
        and (recordings or "experiment" not in given)
    ):
        overrides.insert(0, "data=manifest")
    if "resume" in given:
        if len(given) > 1 or sweeping:
            raise ViolinidError("resume= continues one run with its own settings. Give nothing else beside it.")
        overrides.append(f"hydra.run.dir={given['resume']}")
    return overrides + flags


def parse_settings(config: DictConfig, kind: type[Settings]) -> Any:
    try:
        return OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(kind), config))
    except OmegaConfBaseException as error:
        raise ViolinidError(f"{error.full_key}: {str(error).splitlines()[0]}. Correct that setting.") from error


def _perform(settings: Settings, folder: Path) -> dict[str, Any]:
    if isinstance(settings, FinetuneSettings):
        from violinid.runs.finetune import finetune

        return finetune(settings, folder)
    from violinid.runs.pretrain import pretrain  # It brings in Lightning, which most methods do without.

    return pretrain(settings, folder)


def _run_in(folder: Path, config: DictConfig, kind: type[Settings]) -> float | None:
    from violinid.core.hardware import is_main_rank

    saved = folder / "config.yaml"
    if config.resume:
        config = DictConfig(OmegaConf.create(read_text(saved, "the config of a run to resume", 1)))
        config.resume = "this run"
    settings = parse_settings(config, kind)
    with _config_kept(saved, config, is_main_rank() and not settings.resume):
        results = _perform(settings, folder)
    if is_main_rank():
        print_summary(results, folder)
    return results["recording"].get("macro_f1", results["recording"].get("roc_auc"))


def _job(config: DictConfig, kind: type[Settings]) -> float | None:
    """One run. It returns its main score, for sweepers that optimise."""
    keep_pages()  # A launcher may have moved us to a new process.
    show_notices()
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        return _run_in(folder, config, kind)
    except ViolinidError as error:
        complain(error)
        if HydraConfig.get().mode == RunMode.RUN:
            sys.exit(1)  # An exception would make Hydra add a message of its own.
        raise ViolinidError("A job of the sweep failed; the others went on. Its cause: " + str(error)) from error
    finally:
        with suppress(OSError):
            folder.rmdir()  # Only if the run left nothing.


@contextmanager
def _config_kept(path: Path, config: DictConfig, write: bool) -> Iterator[None]:
    """Save the config before the run, for a resume; take it back if the run is refused before it trains."""
    earlier = path.read_bytes() if path.exists() else None
    if write:
        write_text(path, OmegaConf.to_yaml(config, resolve=True).replace("${", "\\${"))
    try:
        yield
    except ViolinidError:
        if write and all(state.stat().st_mtime < path.stat().st_mtime for state in path.parent.glob("state/*.ckpt")):
            path.unlink()
            if earlier:
                write_bytes(path, earlier)
        raise


@hydra.main(str(CONFIG_FOLDER), "train", version_base="1.3")
def _train(config: DictConfig) -> float | None:
    return _job(config, Settings)


@hydra.main(str(CONFIG_FOLDER), "finetune", version_base="1.3")
def _finetune(config: DictConfig) -> float | None:
    return _job(config, FinetuneSettings)


class SweepNotice(Callback):
    """A launcher may keep its jobs' output to itself, so say where the results are."""

    def on_multirun_end(self, config: DictConfig, **others: Any) -> None:
        print(f"Compare the runs with: violinid report {config.hydra.sweep.dir}")


def _launch(options: Namespace) -> int:
    sys.argv[1:] = _overrides(options.command, options.overrides)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and does not print a traceback of its own.
    try:
        (_train if options.command == "train" else _finetune)()
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).split("Config search path")[0].split("To append to your config")[0].strip()
        raise ViolinidError(f"{cause}\nSee every setting with `violinid {options.command} --cfg job`.") from error
    return 0


train = finetune = _launch
