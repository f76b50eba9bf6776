"""From a corpus's files to tracks that can be cropped, leaving out and listing those that cannot."""

from pathlib import Path

import numpy as np

from violinid.audio.section import AS_RECORDED
from violinid.data.cache import FeatureCache
from violinid.data.sources.corpus import Corpus
from violinid.data.take import Take
from violinid.data.tracks import WaveTrack, input_extractors
from violinid.errors import ViolinidError, listing
from violinid.networks.backbone import Backbone
from violinid.parallel import progress


def open_tracks(
    corpus: Corpus, backbone: Backbone, cache: bool, shortest: float
) -> tuple[dict[str, dict[str, WaveTrack]], dict[str, np.ndarray], dict[str, str]]:
    """Each side's tracks by path and their targets, and the reason for each file that was skipped.

    Tracks under ``shortest`` seconds are skipped as broken. Longer ones that are still short of a clip are looped.
    """
    for side, part in corpus.parts.items():
        if not part.paths:
            raise ViolinidError(
                f"None of the {part.listed} {side} tracks is on disk. Add that part of the set, or check data.path."
            )
    extractors = input_extractors(backbone, compact=True)[0 if cache else 1 :]  # A melody is always cached.
    takes = {path: Take(Path(path)) for part in corpus.parts.values() for path in part.paths}
    features, problems = FeatureCache(AS_RECORDED).survey(list(takes.values()), extractors) if extractors else ({}, {})
    skipped = corpus.skipped | {take.recording: problem for take, problem in problems.items()}
    tracks: dict[str, dict[str, WaveTrack]] = {side: {} for side in corpus.parts}
    targets = {}
    for side, part in corpus.parts.items():
        for path in progress(part.paths, f"Opening {side} tracks"):
            if path in skipped:
                continue
            try:
                track = WaveTrack(features.get(takes[path], {}), backbone, None if cache else Path(path))
            except ViolinidError as error:
                skipped[path] = str(error)
                continue
            if track.length < max(shortest * backbone.rate, 1):
                skipped[path] = f"lasts only {track.length / backbone.rate:.1f} s"
            else:
                tracks[side][path] = track
        if not tracks[side]:
            raise ViolinidError(
                f"None of the {side} tracks can be used:{listing(f'{path}: {skipped[path]}' for path in part.paths)}"
            )
        targets[side] = part.targets[[path in tracks[side] for path in part.paths]]
    return tracks, targets, skipped
