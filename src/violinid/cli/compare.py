"""`violinid compare`: takes with one another, or one take with a model's performers."""

from argparse import Namespace
from pathlib import Path

from violinid.analysis.section import Preparation
from violinid.audio.decode import is_recording
from violinid.cli.answers import model_from
from violinid.cli.paths import expand, model_files
from violinid.cli.terminal import print_table
from violinid.core import own_files
from violinid.core.errors import ViolinidError
from violinid.core.files import write_csv, write_text
from violinid.core.overwrite import check_output, signature, signed
from violinid.core.take import is_curve
from violinid.data.folder import walk_files
from violinid.report.compare import compare as compare_take
from violinid.report.page import svg_file
from violinid.report.performances import TABLE_HEADER, compare_performances

IS_PAGE = own_files.page(".*, compared")


def _holds_takes(path: Path) -> bool:
    """Whether the first argument is a take or a folder of takes, and so no model."""
    if path.is_dir():
        return not (path / "model.ckpt").exists() and any(_holds_takes(Path(file)) for file in walk_files(path))
    return is_curve(path) or is_recording(path)


def _with_model(options: Namespace) -> None:
    if len(options.takes) != 1 or options.keep:
        raise ViolinidError(
            f"{options.model} is no recording, so it is taken for a model. Give exactly one take after a model, "
            "and no --keep. To compare takes with one another, give only takes."
        )
    (take,) = options.takes
    page = options.out or Path(f"{take.stem}.compare.html")
    check_output(page, IS_PAGE, [take, *model_files(options.model)], options.force)
    comparison = compare_take(model_from(options), take)
    write_text(page, comparison.html())
    print_table(comparison.table())
    print("", *comparison.remarks, *comparison.sentences(), f"Plots: {page}", sep="\n")


def _with_one_another(options: Namespace) -> None:
    if options.device != "auto" or options.precision or options.no_fast_kernels or options.code:
        raise ViolinidError("--device, --precision, --no-fast-kernels and --code need a model. Leave them out.")
    paths = expand([Path(options.model), *options.takes])
    page = options.out or Path(f"{paths[0].stem}-{paths[-1].stem}.compare.html")
    check_output(page, IS_PAGE, paths, options.force)
    table, curves, habits = (
        page.with_name(f"{page.stem}.{kind}") for kind in ("aligned.csv", "curves.svg", "habits.svg")
    )
    check_output(table, own_files.table(",".join(TABLE_HEADER)), paths, options.force)
    for figure in (curves, habits):
        check_output(figure, signed("compare"), paths, options.force)
    comparison = compare_performances(paths, Preparation(options.keep or "violin"))
    write_text(page, comparison.html())
    write_csv(table, TABLE_HEADER, comparison.aligned_rows())
    write_text(curves, svg_file(comparison.curves_figure(), signature("compare")))
    write_text(habits, svg_file(comparison.habits_figure, signature("compare")))
    print_table(comparison.table())
    print("", *comparison.remarks, *comparison.sentences(), *comparison.difference_lines(), sep="\n")
    print(f"Page: {page}\nBeside it: {table.name}, {curves.name}, {habits.name}")


def compare(options: Namespace) -> int:
    """Print the comparison, and write its page."""
    (_with_one_another if _holds_takes(Path(options.model)) else _with_model)(options)
    return 0
