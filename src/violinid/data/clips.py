"""The paper's protocol: recordings cut into clips that are then split like recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from violinid.core.errors import ViolinidError
from violinid.core.protocols import Features
from violinid.core.take import Row, Take
from violinid.features.overview import file_times, playing_seconds


def cut_into_clips(rows: Sequence[Row], features: Mapping[Take, Features], seconds: float) -> list[Row]:
    """Clips of ``seconds`` of playing, without overlap. A take shorter than that is one clip."""
    clips = []
    for row in rows:
        if not row.take.has_pitch:
            raise ViolinidError(f"split.by=clip cuts audio, and {row.take} has none. Split by another column.")
        kept = features[row.take]["kept"]
        starts = np.arange(max(playing_seconds(features[row.take]) // seconds, 1)) * seconds
        for start, end in file_times(kept, np.column_stack([starts, starts + seconds])).tolist():
            regions = tuple((first, last) for first, last in kept.clip(start, end).tolist() if last > first)
            clips.append(replace(row, take=replace(row.take, start=start, end=end, regions=regions, piece="")))
    return clips
