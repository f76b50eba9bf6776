"""Reading the list of references: a folder, a manifest or one file. They need no labels."""

from pathlib import Path

from violinid.analysis.annotations import read_regions
from violinid.audio.decode import is_recording
from violinid.core.errors import ViolinidError
from violinid.core.take import Take, is_curve
from violinid.data.folder import audio_files
from violinid.data.manifest import Entry, read_manifest


def _take(entry: Entry) -> Take:
    files = entry.files
    if not files.keys() & {"path", "pitch"}:
        raise ViolinidError(
            f"{entry.where}: a reference needs a 'path' or a 'pitch' curve. Add one, or remove the row."
        )
    if missing := [file for file in files.values() if not file.is_file()]:
        raise ViolinidError(f"{entry.where}: {missing[0]} does not exist. Correct the path.")
    if entry.end <= entry.start:
        raise ViolinidError(f"{entry.where}: the end is not after the start. Correct the times.")
    return Take(
        files.get("path"),
        entry.start,
        entry.end,
        files.get("notes"),
        entry.columns.get("notes_format", "").lower() or "auto",
        regions=read_regions(files["regions"], files.get("path")) if "regions" in files else None,
        pitch=files.get("pitch"),
    )


def read_references(path: Path) -> list[Take]:
    """The takes that ``path`` holds or lists. Raises ViolinidError if there is none, or a row is wrong."""
    if not path.exists():
        raise ViolinidError(f"{path} does not exist. Give the references as a folder or a manifest.")
    if (path / "manifest.csv").is_file():
        path /= "manifest.csv"
    if path.is_dir():
        takes = [Take(file.resolve()) for file in audio_files(path)]
    elif is_curve(path) or is_recording(path):
        takes = [Take(path.resolve())]
    else:
        takes = list(map(_take, read_manifest(path, "")))
    if not takes:
        raise ViolinidError(f"{path} holds no recordings to serve as references. Check the path, or add some.")
    return list(dict.fromkeys(takes))
