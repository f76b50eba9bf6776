"""From a corpus's files to tracks that can be cropped, leaving out and listing those that cannot."""

from pathlib import Path

import numpy as np

from violinid.audio import decode
from violinid.core.errors import ViolinidError, listing
from violinid.core.hardware import Compute
from violinid.core.parallel import progress, threaded
from violinid.core.protocols import ClipFormat
from violinid.core.take import Take
from violinid.data.sources.corpus import Corpus
from violinid.data.tracks import WaveTrack
from violinid.features.cache import FeatureCache
from violinid.features.extractor import applicable
from violinid.features.waveform import input_extractors


def open_tracks(
    corpus: Corpus, backbone: ClipFormat, compute: Compute, cache: bool, shortest: float
) -> tuple[dict[str, dict[str, WaveTrack]], dict[str, np.ndarray], dict[str, str]]:
    """Each side's tracks by path and their targets, and the reason for each file that was skipped.

    Tracks under ``shortest`` seconds are skipped as broken. Longer ones that are still short of a clip are looped.
    """
    for side, part in corpus.parts.items():
        if not part.paths:
            raise ViolinidError(
                f"None of the {part.listed} {side} tracks is on disk. Add that part of the set, or check data.path."
            )
    extractors = input_extractors(backbone, compute, compact=True)[0 if cache else 1 :]  # A melody is always cached.
    takes = {
        path: Take(None, pitch=Path(path)) if corpus.curves else Take(Path(path))
        for part in corpus.parts.values()
        for path in part.paths
    }
    if corpus.curves and not applicable(extractors, next(iter(takes.values()))):
        raise ViolinidError("This set holds pitch curves and no audio. Use model=contour.")
    features, problems = (
        FeatureCache(corpus.preparation).survey(list(takes.values()), extractors) if extractors else ({}, {})
    )
    skipped = corpus.skipped | {take.recording: problem for take, problem in problems.items()}

    def open_track(path: str) -> WaveTrack | str:
        if path in skipped:
            return skipped[path]
        try:
            track = WaveTrack(features.get(takes[path], {}), backbone, None if cache else Path(path))
            seconds = track.length / backbone.rate
            if not track.length or seconds < shortest:
                return f"lasts only {seconds:.1f} s"
            # A header outlives a broken download, which would otherwise show only in the middle of training.
            if not cache and not len(decode.read(Path(path), backbone.rate, max(seconds - 1, 0))):
                return "is cut short"
        except ViolinidError as error:
            return str(error)
        return track

    tracks: dict[str, dict[str, WaveTrack]] = {side: {} for side in corpus.parts}
    targets = {}
    for side, part in corpus.parts.items():
        opened = map(open_track, part.paths) if cache else threaded(open_track, part.paths)
        for path, track in zip(
            part.paths, progress(opened, f"Opening {side} tracks", total=len(part.paths)), strict=True
        ):
            if isinstance(track, str):
                skipped[path] = track
            else:
                tracks[side][path] = track
        if not tracks[side]:
            raise ViolinidError(
                f"None of the {side} tracks can be used:{listing(f'{path}: {skipped[path]}' for path in part.paths)}"
            )
        targets[side] = part.targets[[path in tracks[side] for path in part.paths]]
    return tracks, targets, skipped
