"""`violinid report`."""

from argparse import Namespace

from violinid.core import own_files
from violinid.core.overwrite import check_output
from violinid.report.sweep import CSV_HEADER, gather, markdown, write_sweep_report

OUTPUTS = {
    "comparison.html": own_files.page("Runs compared"),
    "comparison.csv": own_files.table(f"{','.join(CSV_HEADER[:6])}(,{','.join(CSV_HEADER[6:])})?"),
    "comparison.md": own_files.is_comparison_markdown,
}


def report(options: Namespace) -> int:
    """Print the runs' scores in one table, and write it as a page, CSV and Markdown."""
    for name, is_ours in OUTPUTS.items():
        check_output(options.out / name, is_ours, options.paths, options.force)
    tables = gather(options.paths)
    write_sweep_report(tables, options.out)
    print(markdown(tables))
    print(f"Report: {options.out / 'comparison.html'}, with .csv and .md beside it")
    return 0
