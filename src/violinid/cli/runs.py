"""`violinid train` and `violinid finetune`, under Hydra."""

import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from violinid.allocator import keep_pages
from violinid.cli.overrides import hydra_arguments, own_flags
from violinid.cli.summary import print_summary
from violinid.cli.terminal import complain, show_notices
from violinid.core import own_files
from violinid.core.errors import ViolinidError
from violinid.core.overwrite import check_output
from violinid.core.user_code import import_files
from violinid.runs.config import CONFIG_FOLDER, Configs, default_configs, user_configs


def store_configs(configs: Configs) -> None:
    """Let Hydra find configs that have no file."""
    for path, node in configs.items():
        group, _, name = path.rpartition("/")
        ConfigStore.instance().store(name, node, group or None)


def _job(command: str, force: bool, config: DictConfig) -> float:
    """One run. It returns its validation score, for sweepers that optimise."""
    keep_pages()  # A launcher may have moved us to a new process.
    show_notices()
    from violinid.core.hardware import is_main_rank  # These load torch, which printing a config does without.
    from violinid.runs.launch import launch, validation_score

    job = HydraConfig.get()
    folder = Path(job.runtime.output_dir)
    given = [override.partition("=")[0].lstrip("+~") for override in job.overrides.task]
    try:
        results = launch(command, config, given, folder, force)
    except ViolinidError as error:
        complain(error)
        with suppress(OSError):
            folder.rmdir()  # Hydra made it, and the run left nothing in it.
        if job.mode == RunMode.RUN:
            sys.exit(1)  # An exception would make Hydra add a message of its own.
        raise ViolinidError("A job of the sweep failed; the others went on. Its cause: " + str(error)) from error
    if is_main_rank():
        print_summary(results, folder)
    return validation_score(results)


class SweepNotice(Callback):
    """A launcher may keep its jobs' output to itself, so say where the results are."""

    def on_multirun_end(self, config: DictConfig, **others: Any) -> None:
        print(f"Compare the runs with: violinid report {config.hydra.sweep.dir}")


def _launch(options: Namespace) -> int:
    flags, arguments = own_flags(options.overrides)
    if flags.out and {"-m", "--multirun"} & set(arguments):  # Hydra writes this one itself.
        check_output(Path(flags.out, "multirun.yaml"), own_files.is_sweep_config, [], flags.force)
    import_files(flags.code)
    store_configs(default_configs() | (user_configs() if flags.code else {}))
    sys.argv[1:] = hydra_arguments(options.command, arguments, flags.out, flags.code)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and does not print a traceback of its own.

    def job(config: DictConfig) -> float:
        return _job(options.command, flags.force, config)

    try:
        # Hydra 1.3 gives argparse a help text that is no string, which Python 3.14 checks and refuses.
        with patch.object(ArgumentParser, "_check_help", create=True):
            hydra.main(str(CONFIG_FOLDER), options.command, version_base="1.3")(job)()
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).split("Config search path")[0].split("To append to your config")[0].strip()
        raise ViolinidError(f"{cause}\nSee every setting with `violinid {options.command} --cfg job`.") from error
    return 0


train = finetune = _launch
