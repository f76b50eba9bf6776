"""From ``data.references`` to what a method may use of them."""

from collections.abc import Sequence
from pathlib import Path

from violinid.analysis.passages import Repertoire
from violinid.core.errors import ViolinidError
from violinid.core.take import Take
from violinid.features.cache import FeatureCache
from violinid.features.extractor import Extractor
from violinid.features.melody import melody_of
from violinid.features.overview import Kept
from violinid.methods.base import RunReferences, TakeFeatures


def run_references(
    listed: Sequence[Take], source: Path, data: Sequence[TakeFeatures], cache: FeatureCache, extractors: list[Extractor]
) -> RunReferences:
    """Tell the references that are takes of the data set, by their file or by their playing, from the others.

    Raises ViolinidError if none of them shares a passage with the data set, as they would then do nothing.
    """
    files = {each.take.recording: Path(each.take.recording).resolve() for each in data}
    in_data = {take: take.recording in files or Path(take.recording) in files.values() for take in listed}
    named = {Path(take.recording) for take in listed if in_data[take]}
    inside = {each.take for each in data if files[each.take.recording] in named}
    others = [take for take in listed if not in_data[take]]
    features = cache.get(others, [Kept(), *extractors])
    repertoire, outside, useful = Repertoire([melody_of(each.features) for each in data]), [], False
    for take in others:
        matches = dict(repertoire.matches(melody_of(features[take])))
        useful |= bool(matches)
        if copies := {data[number].take for number, match in matches.items() if match.is_copy}:
            inside |= copies
        else:
            outside.append(TakeFeatures(take, features[take]))
    if not inside and not useful:
        raise ViolinidError(
            f"No reference in {source} plays any passage of the data. Give performances of the same music, "
            "or leave data.references out."
        )
    return RunReferences(outside, frozenset(inside))
