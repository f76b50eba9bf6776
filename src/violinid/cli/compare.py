"""`violinid compare`."""

from argparse import Namespace
from pathlib import Path

from violinid.cli.answers import model_from
from violinid.cli.paths import model_files
from violinid.cli.terminal import print_table
from violinid.core import own_files
from violinid.core.files import write_text
from violinid.core.overwrite import check_output
from violinid.report.compare import compare as compare_take


def compare(options: Namespace) -> int:
    """Print whom a take resembles and how, and write the page of plots."""
    page = options.out or Path(f"{options.take.stem}.compare.html")
    check_output(page, own_files.page(".*, compared"), [options.take, *model_files(options.model)], options.force)
    comparison = compare_take(model_from(options), options.take)
    write_text(page, comparison.html())
    print_table(comparison.table())
    print("", *comparison.remarks, *comparison.sentences(), f"Plots: {page}", sep="\n")
    return 0
