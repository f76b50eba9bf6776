"""The thesis's thirteen features and its named sets of them."""

from collections.abc import Collection

import numpy as np

from violinid.analysis.timing import CHORD_SECONDS, Timing, played_onsets
from violinid.core.errors import require_choice
from violinid.features import timbre, vibrato
from violinid.features.extractor import Extractor
from violinid.features.profiles import Profiles
from violinid.methods.base import TakeFeatures

TIMING = ("OTD_AVG", "OTD_Score", "ND")
WIDTHS = dict.fromkeys(vibrato.FEATURES, 1) | timbre.WIDTHS | dict.fromkeys(TIMING, 1)

_TIMBRE = ["SC", "SCT", "MFCC", "SB", "RMS", "ZCR"]
_FUSED = ["SCT", "MFCC", "SC", "RMS", "SB", "ZCR"]
SETS = {
    "VC": list(vibrato.FEATURES),
    **{f"TC{count}": _TIMBRE[:count] for count in (3, 4, 5, 6)},
    **{f"{count}FF": ["VC", *_FUSED[: count - 1]] for count in (3, 4, 5, 6, 7)},
    **{f"FF{count}": ["OTD_AVG", *_FUSED[: count - 1]] for count in (3, 4, 7)},
}


def expanded(features: str) -> list[str]:
    """The single features in a name such as ``7FF`` or ``VC+MFCC``."""
    names = features.split("+")
    for name in names:
        require_choice("model.features", name, [*WIDTHS, *SETS])
    return list(
        dict.fromkeys(
            single for name in names for single in (expanded("+".join(SETS[name])) if name in SETS else [name])
        )
    )


def extractors_for(names: Collection[str], vibrato_extractor: vibrato.Vibrato) -> list[Extractor]:
    """Those that the named single features need."""
    families: list[tuple[Collection[str], Extractor]] = [
        (vibrato.FEATURES, vibrato_extractor),
        (timbre.WIDTHS, timbre.Timbre()),
        (TIMING, Profiles()),
    ]
    return [extractor for family, extractor in families if set(family) & set(names)]


def _timing_values(extracted: TakeFeatures, timing: Timing) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    if timed := timing.of(*extracted):
        values = {"OTD_AVG": timed.deviation, "OTD_Score": timed.score_deviation, "ND": timed.durations}
        return {
            name: (timed.onsets[np.isfinite(each)], each[np.isfinite(each), None])
            for name, each in values.items()
            if each is not None
        }
    onsets = np.sort(played_onsets(*extracted))  # Durations need no reference.
    apart = np.diff(onsets) >= CHORD_SECONDS
    return {"ND": (onsets[:-1][apart], np.diff(onsets)[apart, None])}


def feature_values(
    extracted: TakeFeatures, timing: Timing, names: Collection[str]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each name, times and (values, width); empty where the take has none."""
    found = _timing_values(extracted, timing) if set(names) & set(TIMING) else {}
    for family, widths in (("vibrato", dict.fromkeys(vibrato.FEATURES, 1)), ("timbre", timbre.WIDTHS)):
        if family in extracted.features:
            times, parts = (
                extracted.features[f"{family}_times"],
                np.split(extracted.features[family], np.cumsum(list(widths.values()))[:-1], axis=1),
            )
            found |= {name: (times, part) for name, part in zip(widths, parts, strict=True)}
    return {name: found.get(name, (np.empty(0), np.empty((0, WIDTHS[name])))) for name in names}
