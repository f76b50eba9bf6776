"""From unlabelled takes to groups by player."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from violinid.analysis.section import Preparation
from violinid.core.errors import ViolinidError, listing
from violinid.core.hardware import Compute, pick_device
from violinid.core.take import Take
from violinid.data.references import read_references
from violinid.features.cache import FeatureCache
from violinid.features.overview import Kept
from violinid.inference.loading import open_model
from violinid.methods.base import TakeFeatures
from violinid.methods.clustering import Clustering, cluster_takes
from violinid.methods.fused import extractors_of
from violinid.methods.network import NetworkIdentifier
from violinid.methods.views.contour import ContourView
from violinid.methods.views.notes import FEWEST_NOTES, Notes
from violinid.networks.published import SHIPPED_FILE

Sources = str | PathLike[str] | Iterable[str | PathLike[str]]
FEWEST_TAKES = 3


@dataclass(frozen=True)
class Sorting:
    """The takes that were sorted, in the order of ``clustering``'s arrays, and those with too few notes."""

    takes: list[Take]
    clustering: Clustering
    left_out: list[Take]


def takes_in(sources: Sources | None) -> list[Take]:
    """Each take of these files, folders and manifests, once."""
    listed = [sources] if isinstance(sources, str | PathLike) else sources or ()
    return list(dict.fromkeys(take for source in listed for take in read_references(Path(source))))


def sort_takes(takes: list[Take], references: list[Take], players: int | None = None) -> Sorting:
    """By the views that follow the playing: the spectra would sort by room and microphone. Raises ViolinidError."""
    identifier = open_model(SHIPPED_FILE, "cpu").identifier
    assert isinstance(identifier, NetworkIdentifier)
    views = [(ContourView(identifier.network, Compute(pick_device())), 2.0), (Notes(), 1.0)]
    others = [take for take in references if take not in set(takes)]
    features = FeatureCache(Preparation()).get([*takes, *others], [Kept(), *extractors_of(view for view, _ in views)])
    usable = {take: TakeFeatures(take, own) for take, own in features.items() if len(own["notes"]) >= FEWEST_NOTES}
    kept, left_out = [take for take in takes if take in usable], [take for take in takes if take not in usable]
    if len(kept) < FEWEST_TAKES:
        found = f" Too little violin playing was found in these:{listing(left_out)}" if left_out else ""
        raise ViolinidError(f"Sorting needs {FEWEST_TAKES} takes or more. For two, use `violinid verify`.{found}")
    if players is not None and not 1 < players < len(kept):
        raise ViolinidError(f"{len(kept)} takes can be sorted among 2 to {len(kept) - 1} players, not {players}.")
    extracted = ([usable[take] for take in side if take in usable] for side in (kept, others))
    return Sorting(kept, cluster_takes(views, next(extracted), next(extracted), players), left_out)


def cluster(takes: Sources, references: Sources | None = None, players: int | None = None) -> Sorting:
    """Sort files, folders or manifests by player, as `violinid cluster` does. Read ``clustering.by_player`` first."""
    return sort_takes(takes_in(takes), takes_in(references), players)
