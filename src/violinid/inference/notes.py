"""`violinid.notes`: the note table of a file or an array."""

from os import PathLike
from pathlib import Path

import numpy as np

from violinid.analysis.annotations import read_regions
from violinid.analysis.section import Preparation
from violinid.core.take import Take
from violinid.features.measurements import Measurements
from violinid.features.note_table import note_table
from violinid.inference.extraction import AudioInput, extract_all


def notes(
    audio: str | PathLike[str] | np.ndarray,
    rate: int | None = None,
    *,
    notes: str | PathLike[str] | None = None,
    regions: str | PathLike[str] | None = None,
    keep: str = "violin",
    tracker: str = "comb",
) -> np.ndarray:
    """One row a note of an audio file, a pitch curve, or an array with its ``rate``.

    The result is a structured array with the columns of ``TAKE.notes.csv``, and NaN for what could not be measured:
    index it by column, or pass it to ``pandas.DataFrame``. ``notes`` and ``regions`` are label files that replace what
    would be found automatically. Raises ViolinidError for unusable input.
    """
    path = Path(audio) if isinstance(audio, str | PathLike) else None
    marked = read_regions(Path(regions), path) if regions else None
    take = Take(path, notes=Path(notes) if notes else None, regions=marked)
    sound = AudioInput(take) if path else AudioInput.from_array(take, np.asarray(audio), rate)
    (extracted,) = extract_all([sound], Preparation(keep, True, tracker), [Measurements()])
    return note_table(extracted.features)
