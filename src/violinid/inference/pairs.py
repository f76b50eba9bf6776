"""How alike two takes are, with the music taken out where references allow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from violinid.analysis.passages import Repertoire
from violinid.features.melody import melody_of
from violinid.methods.abilities import Contrasts, UsesReferences
from violinid.methods.base import Identifier, TakeFeatures, compact, map_for

# In one piece, two players share what the references miss, and differ from them in the same few ways. These give such
# pairs the mean and spread of two players in different pieces. See `chance_pairs` in benchmarks/new_music.py.
SAME_MUSIC_MEAN, SAME_MUSIC_SPREAD = 0.04, 1.7


class Pairs(NamedTuple):
    """One entry for each two takes, in the order of ``numpy.triu_indices``."""

    similarity: np.ndarray
    relative: np.ndarray  # Whether each of the two was taken less a reference of its own.
    same_music: np.ndarray


def _relative_similarity(first: Contrasts, second: Contrasts) -> float:
    """The mean cosine over every choice of two references; NaN if there is none.

    Subtracting one reference from both takes would give both its player, and make them alike.
    """
    allowed = [
        [one != other and one not in second.copies and other not in first.copies for other in second.references]
        for one in first.references
    ]
    return float((first.relative @ second.relative.T)[np.array(allowed)].mean()) if np.any(allowed) else np.nan


def compare_pairs(
    identifier: Identifier, extracted: Sequence[TakeFeatures], embeddings: np.ndarray | None = None
) -> Pairs:
    """Every two of these takes. They need the arrays of ``Gestures``.

    Their (takes, width) ``embeddings`` serve where the identifier uses no references.
    """
    melodies = [melody_of(each.features) for each in extracted]
    first, second = np.triu_indices(len(extracted), 1)
    same_music, relative = Repertoire(melodies).same_music()[first, second], np.full(len(first), np.nan)
    if isinstance(identifier, UsesReferences):
        # What differs from a reference is faint, and shortening it to 512 values would add as much noise as it has.
        takes = list(map_for(extracted)(identifier.contrasts, extracted))
        embeddings = compact(np.vstack([each.plain for each in takes]))
        for number, (one, other) in enumerate(zip(first, second, strict=True)):
            if melodies[one] != melodies[other]:
                relative[number] = _relative_similarity(takes[one], takes[other])
    assert embeddings is not None
    relative = np.where(same_music, (relative - SAME_MUSIC_MEAN) / SAME_MUSIC_SPREAD, relative)
    similarity = np.where(np.isnan(relative), (embeddings @ embeddings.T)[first, second], relative)
    return Pairs(similarity, ~np.isnan(relative), same_music)
