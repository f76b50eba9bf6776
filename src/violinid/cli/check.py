"""`violinid check`."""

from argparse import Namespace

from violinid.cli.terminal import print_table
from violinid.core.errors import listing
from violinid.data.manifest import column_name
from violinid.report.verdict import data_verdict
from violinid.runs.check import check as check_data


def check(options: Namespace) -> int:
    """Print what a set holds and what is wrong with it. The status is 1 if something needs mending."""
    findings = check_data(options.data, options.pattern, column_name(options.label), options.keep)
    rows = [
        [name, str(count), f"{minutes:.1f}", f"{playing:.1f}"]
        for name, (count, minutes, playing) in findings.performers.items()
    ]
    faulty = any(findings.faults.values())
    minutes = {name: playing for name, (_, _, playing) in findings.performers.items()}
    print(*data_verdict(minutes, faulty, findings.new_session, findings.new_music, options.label), "", sep="\n")
    print_table([[options.label, "recordings", "minutes", "playing"], *rows])
    print()
    for column, possible in findings.splits.items():
        verdict = "possible" if possible else f"not possible for every {options.label}"
        print(f"split.by={column}: {verdict}" + " (the default)" * (column == findings.default_split))
    for title, items in (findings.cautions | findings.faults).items():
        if items:
            print(f"\n{title}:{listing(items, 200)}")
    return int(faulty)
