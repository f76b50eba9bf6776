"""One run, from a composed config to a finished folder. The commands and the Python calls both come here."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from violinid.core.errors import ViolinidError
from violinid.core.files import read_text
from violinid.core.hardware import is_main_rank
from violinid.core.settings import UNLIMITED, FinetuneSettings, Settings
from violinid.core.user_code import import_files
from violinid.report.sweep import final_scores, hyperparameters
from violinid.runs.common import uses_tensorboard
from violinid.runs.config import KINDS, literal, parse_settings
from violinid.runs.folder import run_folder, saved_config
from violinid.runs.unused import refuse_unused


def _follow_trainer_limits(config: DictConfig, given: Collection[str]) -> None:
    """Let Lightning's own limits set the length of every phase, as they would in a script."""
    with open_dict(config):
        epochs = config.trainer.pop("max_epochs", None)
    if epochs is not None and "training.epochs" in given:
        raise ViolinidError("trainer.max_epochs and training.epochs are one setting. Give only one of them.")
    if epochs is None and config.trainer.get("max_steps", UNLIMITED) != UNLIMITED:
        epochs = UNLIMITED
    for name in ("epochs", "head_epochs"):
        if epochs is not None and f"training.{name}" not in given:
            config.training[name] = epochs


def checked_settings(command: str, config: DictConfig, given: Collection[str]) -> Any:
    """The typed settings, once each of the ``given`` dotted keys is known to act. It may amend ``config``."""
    _follow_trainer_limits(config, given)
    settings = parse_settings(config, KINDS[command])
    import_files(settings.code)
    refuse_unused(settings, given)
    return settings


def _perform(settings: Settings, folder: Path) -> dict[str, Any]:
    if isinstance(settings, FinetuneSettings):
        from violinid.runs.finetune import finetune

        return finetune(settings, folder)
    from violinid.runs.pretrain import pretrain  # It brings in Lightning, which most methods do without.

    return pretrain(settings, folder)


def _result_logger(settings: Settings, folder: Path) -> AbstractContextManager[Any]:
    """TensorBoard's result is one of the run's own files, and is written without Lightning. Any other is this."""
    if not (is_main_rank() and settings.logger) or uses_tensorboard(settings):
        return nullcontext()
    from violinid.training.loggers import open_logger

    return open_logger(settings.logger, folder, "result")


def _to_resume(command: str, folder: Path) -> Settings:
    config = DictConfig(OmegaConf.create(read_text(saved_config(folder), "the config of a run to resume", 1)))
    if "callbacks" not in config:
        raise ViolinidError(f"{folder} was started by an older violinid. Finish it with that, or start the run anew.")
    config.resume = "this run"
    settings = parse_settings(config, KINDS[command])
    import_files(settings.code)
    return settings


def launch(
    command: str, config: DictConfig, given: Collection[str], folder: Path, force: bool = False
) -> dict[str, Any]:
    """Do `train` or `finetune` in ``folder``, and return what results.json holds. ``given`` are the user's keys."""
    settings = _to_resume(command, folder) if config.resume else checked_settings(command, config, given)
    to_save = None if config.resume else OmegaConf.to_yaml(literal(OmegaConf.to_container(config, resolve=True)))
    inputs = [settings.data.path, settings.data.references, getattr(settings, "pretrained", None), *settings.code]
    # The logger is opened before the work, so that a faulty one wastes none.
    with run_folder(folder, to_save, inputs, force), _result_logger(settings, folder) as logger:
        results = _perform(settings, folder)
        if logger:
            logger.log_hyperparams(hyperparameters(results))
            logger.log_metrics(final_scores(results), 0)
            logger.finalize("success")
    return results


def validation_score(results: dict[str, Any]) -> float:
    """What a search should maximise: the validation side's macro-F1 or ROC-AUC. NaN where there was no such side."""
    scores = results.get("validation") or {}
    score = scores.get("macro_f1", scores.get("roc_auc"))
    return float("nan") if score is None else score
