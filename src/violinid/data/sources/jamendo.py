"""MTG-Jamendo's split 0 of the top 50 tags, in either audio quality."""

from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.core.files import read_text
from violinid.core.tags import TAGS
from violinid.core.task import Task
from violinid.data.sources.corpus import SIDES, Corpus, Files, Part, part

LISTS = {
    side: f"autotagging_top50tags-{name}.tsv" for side, name in zip(SIDES, ("train", "validation", "test"), strict=True)
}


def _side(files: Files, name: str) -> Part:
    table = files.required(
        name, "Get it with `violinid download jamendo`."
    )  # Of several splits, split-0 is found first.
    paths, targets = [], []
    for number, line in enumerate(read_text(table, "a Jamendo split", 100).splitlines()[1:], 2):
        if fields := line.split():  # Each tag takes a column of its own.
            if len(fields) < 6 or not set(fields[5:]) <= set(TAGS["jamendo"]):
                raise ViolinidError(
                    f"{table}, line {number} is not a row of the top-50 split. Use the publisher's file, unchanged."
                )
            paths.append(files.audio(fields[3]))
            targets.append([tag in fields for tag in TAGS["jamendo"]])
    return part(paths, targets)


def read(root: Path, seed: int) -> Corpus:
    """The set as it lies at any depth below ``root``. Raises ViolinidError if its lists are missing."""
    files = Files(root, depth=1)
    return Corpus(
        Task(list(TAGS["jamendo"]), multi_label=True),
        {side: _side(files, name) for side, name in LISTS.items()},
        "published",
    )
