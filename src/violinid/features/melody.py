"""A take's notes, as they are matched with other performances."""

import numpy as np

from violinid.analysis.passages import Melody
from violinid.core.protocols import Features
from violinid.features.gestures import COLUMN


def melody_of(features: Features) -> Melody:
    """From the arrays of ``Gestures``. A take of onsets alone has no notes here."""
    if "gestures" not in features:
        return Melody(np.empty(0), np.empty(0))
    return Melody(features["notes"][:, 0], np.nan_to_num(features["gestures"][:, COLUMN["pitch"]]))
