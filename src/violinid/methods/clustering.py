"""Sorting takes by player with no labels: how they are played, less what others do in the same passages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score, silhouette_score

from violinid.analysis.passages import SAME_MUSIC, Repertoire
from violinid.core.parallel import threaded
from violinid.data.splits import codes
from violinid.features.melody import melody_of
from violinid.methods.base import TakeFeatures, unit
from violinid.methods.fused import against
from violinid.methods.references import GIVEN_VALUES, Library, Matched, Reference, less, shorten_effects, shortened
from violinid.methods.views import View
from violinid.methods.windows import Statistics, window_spans

WINDOWS_A_STRETCH = 4
RIDGE = 0.5  # Beside variances that average 1.
MOST_GROUPS = 40
SHUFFLES = 19  # Groups are clear if they are tighter than in every shuffle, which chance does once in twenty.
FOLLOWS_MUSIC = 0.25  # The adjusted Rand index between groups and pieces from which the groups are not to be trusted.
MOSTLY = 0.8


@dataclass(frozen=True)
class Clustering:
    """Arrays have one entry a take."""

    groups: np.ndarray  # Numbered from 0, in order of appearance.
    tree: np.ndarray  # SciPy's linkage matrix, in cosine distances.
    similarity: np.ndarray  # (takes, takes) cosines.
    music: np.ndarray  # Takes with one number play mostly the same notes.
    referenced: np.ndarray  # Whether other performances cover most of the take.
    clear: bool  # Whether the groups are tighter than chance would make them.

    @property
    def follows_music(self) -> bool:
        """Whether the groups are much like the pieces."""
        repeated = 1 < len(set(self.music)) < len(self.music)
        return repeated and adjusted_rand_score(self.music, self.groups) >= FOLLOWS_MUSIC

    @property
    def by_player(self) -> bool:
        """Whether there are grounds to read the groups as players."""
        return self.clear and bool(self.referenced.mean() >= MOSTLY) and not self.follows_music


def _whitened(view: View, takes: Sequence[Statistics]) -> np.ndarray:
    """(takes, width) unit vectors. A take has one player, so whatever varies within takes is damped."""
    means = np.vstack([view.vectors(take.total()) for take in takes])
    parts = [shortened(take, max(1 / WINDOWS_A_STRETCH, 2 / take.rows)) for take in takes]
    residuals = np.vstack(
        [(view.vectors(part) - mean) * np.sqrt(part["count"])[:, None] for part, mean in zip(parts, means, strict=True)]
    )
    scale = residuals.std(0) + 0.01 * residuals.std(0).mean() + 1e-9
    variances, axes = np.linalg.eigh((residuals / scale).T @ (residuals / scale) / len(residuals))
    return unit((means - means.mean(0)) / scale @ axes / np.sqrt(variances + RIDGE))


def _cut(vectors: np.ndarray, count: int | None) -> tuple[np.ndarray, np.ndarray, float]:
    """The tree, its groups and their silhouette. With no ``count``, the number with the best silhouette is taken."""
    distances = (1 - unit(vectors) @ unit(vectors).T).clip(min=0).astype(float)
    np.fill_diagonal(distances, 0)
    tree = hierarchy.linkage(distances[np.triu_indices(len(distances), 1)], "average")
    counts = [count] if count else range(2, min(max(len(vectors) // 2, 2), MOST_GROUPS) + 1)
    cuts = [hierarchy.fcluster(tree, each, "maxclust") for each in counts]
    scores = [silhouette_score(distances, each, metric="precomputed") if each.max() > 1 else -1 for each in cuts]
    return tree, cuts[np.argmax(scores)], max(scores)


def _is_clear(vectors: np.ndarray, count: int | None, score: float) -> bool:
    """Against takes with the same spread along each principal axis but no groups, as in the gap statistic."""
    rng, spread = np.random.default_rng(0), np.linalg.svd(vectors - vectors.mean(0), compute_uv=False)
    shuffles = (rng.standard_normal((len(vectors), len(spread))) for _ in range(SHUFFLES))
    return all(_cut(np.linalg.qr(each - each.mean(0))[0] * spread, count)[2] < score for each in shuffles)


def cluster_takes(
    views: Sequence[tuple[View, float]],
    takes: Sequence[TakeFeatures],
    references: Sequence[TakeFeatures],
    count: int | None,
) -> Clustering:
    """Three takes or more, in ``count`` groups or as many as fit best. They serve as each other's references too."""
    everything = [*takes, *references]
    spans = [window_spans(each.features) for each in everything]
    performances = [Reference.of(melody_of(each.features), own) for each, own in zip(everything, spans, strict=True)]
    library = Library(performances)
    matched = list(threaded(lambda each: Matched.search(each.melody, [library]), performances[: len(takes)]))
    parts = []
    for untrained, weight in views:
        if view := untrained.learn(everything, np.random.default_rng(0)):
            stats = list(map(view.stats, everything, spans))
            usual = Statistics.stacked([each.total() for each in stats]).total()
            stats = [less(each, usual) for each in stats]
            for performance, own in zip(performances, stats, strict=True):
                performance.effects[view.name] = own
            shorten_effects(view.name, performances, GIVEN_VALUES)
            relative = [against(view, *each) for each in zip(stats, matched, spans, strict=False)]
            parts.append(np.sqrt(weight) * _whitened(view, relative))
    vectors = unit(np.hstack(parts))
    tree, groups, score = _cut(vectors, count)
    same_music = Repertoire([each.melody for each in matched]).same_music()
    return Clustering(
        codes(groups.tolist()),
        tree,
        vectors @ vectors.T,
        connected_components(same_music, directed=False)[1],
        np.array([each.served().sum() >= SAME_MUSIC * len(each.melody) for each in matched]),
        _is_clear(vectors, count, score),
    )
