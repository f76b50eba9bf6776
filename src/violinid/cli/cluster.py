"""`violinid cluster`."""

from argparse import Namespace

from violinid.cli.terminal import print_table
from violinid.core import own_files
from violinid.core.errors import listing
from violinid.core.files import write_csv, write_text
from violinid.core.overwrite import check_output
from violinid.report.clusters import HEADER, TITLE, cluster_page, rows, verdict
from violinid.runs.cluster import sort_takes, takes_in


def cluster(options: Namespace) -> int:
    """Print the verdict and the groups, and write them as a table and a page."""
    takes, references = takes_in(options.paths), takes_in(options.references)
    table, page = options.out / "clusters.csv", options.out / "clusters.html"
    inputs = [*options.paths, options.references, *(take.recording for take in (*takes, *references))]
    check_output(table, own_files.table(",".join(HEADER)), inputs, options.force)
    check_output(page, own_files.page(TITLE), inputs, options.force)
    sorting = sort_takes(takes, references, options.players)
    write_csv(table, HEADER, rows(sorting.takes, sorting.clustering))
    write_text(page, cluster_page(sorting.takes, sorting.clustering, sorting.left_out))
    print(*verdict(sorting.clustering), "", sep="\n")
    shown = rows(sorting.takes, sorting.clustering, short=True)
    print_table([["take", "group", "music"], *([str(row[column]) for column in (0, 1, 3)] for row in shown)])
    if sorting.left_out:
        print(f"\nToo little violin playing was found in these:{listing(sorting.left_out)}")
    print(f"\nTree: {page}\nTable: {table}")
    return 0
