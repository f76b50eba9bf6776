"""MagnaTagATune, with Won's split: by folder, less the empty files and the clips with no top-50 tag."""

import csv
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.core.files import read_text
from violinid.core.tags import TAGS
from violinid.core.task import Task
from violinid.data.sources.corpus import SIDES, Corpus, Files, part

FOLDERS = dict(zip(SIDES, ("0123456789ab", "c", "def"), strict=True))
EMPTY_CLIPS = {"35644", "55753", "57881"}


def read(root: Path, seed: int) -> Corpus:
    """The set as it lies at any depth below ``root``. Raises ViolinidError if its lists are missing."""
    files = Files(root, depth=2)
    table = files.required("annotations_final.csv", "Get it with `violinid download mtat`.")
    reader = csv.DictReader(read_text(table, "MTAT's annotations", 200).splitlines(), delimiter="\t")
    if missing := [name for name in ("clip_id", "mp3_path", *TAGS["mtat"]) if name not in (reader.fieldnames or ())]:
        raise ViolinidError(f"{table} has no column '{missing[0]}'. Use the publisher's tab-separated file, unchanged.")
    clips, skipped = [], {}
    for row in reader:
        if not row["mp3_path"]:
            raise ViolinidError(f"{table}, line {reader.line_num} is cut short. Download it again.")
        if row["clip_id"] in EMPTY_CLIPS:
            skipped[row["mp3_path"]] = "empty in the published set"
        elif any(tags := [row[tag] == "1" for tag in TAGS["mtat"]]):
            clips.append((row["mp3_path"], tags))
    sides = {side: [clip for clip in clips if clip[0][0] in folders] for side, folders in FOLDERS.items()}
    parts = {
        side: part([files.audio(path) for path, _ in own], [tags for _, tags in own]) for side, own in sides.items()
    }
    return Corpus(Task(list(TAGS["mtat"]), multi_label=True), parts, "published", ["artist"], skipped)
