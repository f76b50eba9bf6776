"""`violinid report`."""

from argparse import Namespace

from violinid.report.sweep import gather, markdown, write_sweep_report


def report(options: Namespace) -> int:

    tables = gather(options.paths)
    write_sweep_report(tables, options.out)
    print(markdown(tables))
    print(f"Report: {options.out / 'comparison.html'}, with .csv and .md beside it")
    return 0
