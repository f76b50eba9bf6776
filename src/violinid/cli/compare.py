"""`violinid compare`."""

from argparse import Namespace
from pathlib import Path

from violinid.cli.answers import model_from
from violinid.cli.terminal import print_table
from violinid.core.files import write_text


def compare(options: Namespace) -> int:
    from violinid.report.compare import compare as compare_take

    comparison = compare_take(model_from(options), options.take)
    page = options.out or Path(f"{options.take.stem}.compare.html")
    write_text(page, comparison.html())
    print_table(comparison.table())
    print("", *comparison.remarks, *comparison.sentences(), f"Plots: {page}", sep="\n")
    return 0
