"""The verdict, the table and the tree of `violinid cluster`."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from markupsafe import Markup
from scipy.cluster import hierarchy

from violinid.core.take import Take
from violinid.methods.clustering import MOSTLY, Clustering
from violinid.report.figures import GREY
from violinid.report.page import drawing, render, svg

TITLE = "Takes sorted into groups"
HEADER = ["path", "group", "by_player", "music", "has_references", "nearest_take", "similarity"]
LONGEST_NAME = 48
COLOURS = [f"C{number}" for number in range(10) if number != 7]  # That one is grey, like the links between groups.


def verdict(clustering: Clustering) -> list[str]:
    """How far the groups can be read as players, and what would help."""
    takes, count, lacking = len(clustering.groups), clustering.groups.max() + 1, int((~clustering.referenced).sum())
    if clustering.by_player:
        return [
            f"{takes} takes fall into {count} groups by how they are played, with the music taken out.",
            "Read them as leads: one player may fill two groups, and takes from one sitting tend to stay together.",
        ]
    sentences = [f"These {count} groups of {takes} takes are not a sorting by player."]
    if clustering.follows_music:
        sentences.append("They largely follow the pieces. Give --references: the same pieces, played by other people.")
    if clustering.referenced.mean() < MOSTLY:
        sentences.append(
            f"{lacking} of the takes have no other performance to be set against, so their music counts for more than "
            "their player. Give --references: the same pieces, played by anyone."
        )
    if not clustering.clear:
        sentences.append(
            "They are no tighter than chance would make them. The takes may be too few or too short, or all those of "
            "one piece may be by one player."
        )
    return sentences


def _names(takes: Sequence[Take]) -> list[str]:
    root = os.path.commonpath([Path(take.recording).parent for take in takes])
    return [str(take).removeprefix(root).lstrip(os.sep) for take in takes]


def rows(takes: Sequence[Take], clustering: Clustering, short: bool = False) -> list[list[object]]:
    """One under HEADER for each take, by group. ``short`` leaves out the folders that all paths share."""
    names = _names(takes) if short else list(map(str, takes))
    others = clustering.similarity - 2 * np.eye(len(takes))
    return [
        [
            names[take],
            int(clustering.groups[take]) + 1,
            "yes" if clustering.by_player else "no",
            int(clustering.music[take]) + 1,
            "yes" if clustering.referenced[take] else "no",
            names[others[take].argmax()],
            round(float(others[take].max()), 2),
        ]
        for take in np.argsort(clustering.groups, kind="stable").tolist()
    ]


def _tree(takes: Sequence[Take], clustering: Clustering) -> Markup:
    names = [name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…" for name in _names(takes)]
    groups = [{int(group)} for group in clustering.groups]
    for first, second in clustering.tree[:, :2].astype(int):
        groups.append(groups[first] | groups[second])
    with drawing(7.5, 0.8 + 0.17 * len(takes)) as figure:
        axes = figure.subplots()
        hierarchy.dendrogram(
            clustering.tree,
            orientation="left",
            labels=[f"{group + 1} · {name}" for group, name in zip(clustering.groups, names, strict=True)],
            leaf_font_size=8,
            link_color_func=lambda link: COLOURS[min(groups[link]) % len(COLOURS)] if len(groups[link]) == 1 else GREY,
            ax=axes,
        )
        heights = clustering.tree[:, 2]
        axes.set(xlabel="cosine distance", xlim=(heights.max() + 0.01, max(heights.min() - 0.05, 0)))
        axes.invert_yaxis()
        axes.spines["left"].set_visible(False)
        return svg(figure)


def cluster_page(takes: Sequence[Take], clustering: Clustering, left_out: Sequence[Take]) -> str:
    """A self-contained page."""
    return render(
        "clusters.html",
        title=TITLE,
        verdict=verdict(clustering),
        trusted=clustering.by_player,
        tree=_tree(takes, clustering),
        rows=rows(takes, clustering, short=True),
        left_out=left_out,
    )
