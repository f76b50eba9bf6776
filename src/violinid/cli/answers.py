"""What the commands that use a model share."""

import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from violinid.core.errors import ViolinidError, listing
from violinid.core.parallel import progress
from violinid.core.user_code import import_files
from violinid.inference.answers import Identification
from violinid.inference.extraction import AudioInput
from violinid.inference.loading import open_model
from violinid.inference.model import Model

log = logging.getLogger(__name__)


def model_from(options: Namespace) -> Model:
    """The model that the command names, where and how it asks."""
    import_files(options.code)
    return open_model(options.model, options.device, options.precision, not options.no_fast_kernels)


def answers(
    model: Model, paths: Sequence[Path], sounds: Sequence[AudioInput], timeline: bool = False
) -> Iterator[tuple[Path, Identification | ViolinidError]]:
    """Each path with its answer or its error, under a progress bar."""
    return zip(paths, progress(model.identify_many(sounds, timeline), "Listening", total=len(paths)), strict=True)


def exit_status(failed: Sequence[Path], total: int) -> int:
    """1 if a file failed, after listing those of a batch."""
    if failed and total > 1:
        log.info("%d of %d files failed:%s", len(failed), total, listing(failed))
    return int(bool(failed))
