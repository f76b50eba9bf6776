"""`violinid identify --report`."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from violinid.cli.paths import model_files
from violinid.core import own_files
from violinid.core.errors import ViolinidError
from violinid.core.files import write_text
from violinid.core.overwrite import check_output
from violinid.data.references import read_references
from violinid.inference.answers import Identification
from violinid.inference.extraction import AudioInput
from violinid.inference.model import Model

log = logging.getLogger(__name__)


def check_report(options: Namespace, paths: Sequence[Path]) -> None:
    """Raise ViolinidError unless the page, if one is asked for, can be written."""
    if not options.report:
        return
    if len(paths) > 1:
        raise ViolinidError(f"--report explains one take, and {len(paths)} were given. Give one file with it.")
    references = [take.recording for take in read_references(options.references)] if options.references else []
    named = [options.notes, options.regions, options.references, *options.code]
    inputs = [*paths, *named, *references, *model_files(options.model)]
    check_output(options.report, own_files.page("Why: .*"), inputs, options.force)


def write_report(options: Namespace, model: Model, sound: AudioInput, answer: Identification) -> None:
    """Write the page, if one is asked for."""
    if options.report:
        from violinid.report.why import why_page  # Matplotlib is slow to import, and most calls draw nothing.

        write_text(options.report, why_page(model, sound, answer))
        log.info("Why, and where: %s", options.report)
