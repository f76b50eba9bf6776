"""Results go to stdout, and everything else to stderr."""

import io
import logging
import sys
from collections.abc import Sequence

from violinid.core.quiet import quieten_libraries


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), sys.stderr)  # It steps round a progress bar.


def show_notices() -> None:
    """Send our log to stderr, and keep other libraries' out of it."""
    quieten_libraries()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A name that the terminal cannot show is no reason to stop.
    log = logging.getLogger("violinid")
    log.handlers, log.propagate, log.disabled = [_Notices()], False, False
    log.setLevel(logging.INFO)


def complain(error: Exception) -> None:
    """Print an error on stderr."""
    print(f"violinid: {error}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in columns: the first to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        print(
            first.ljust(widths[0]),
            *(cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True)),
            sep="  ",
        )
