"""From the `logger` settings to a Lightning logger."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger

from violinid.core.files import utf8_alias
from violinid.core.user_code import instantiate


@contextmanager
def open_logger(spec: Mapping[str, Any], folder: Path, fit: str) -> Iterator[Logger | None]:
    """The logger of one fit, or None for no logger. In its settings, {folder} and {fit} stand for those."""
    with utf8_alias(folder) as alias:
        filled = {
            key: value.replace("{fit}", fit).replace("{folder}", str(alias)) if isinstance(value, str) else value
            for key, value in spec.items()
        }
        logger = instantiate("logger", filled) if filled else None
        try:
            yield logger
        finally:
            if isinstance(logger, WandbLogger) and logger.version:
                logger.experiment.finish()  # Or the next fit would be logged as more of this one.
