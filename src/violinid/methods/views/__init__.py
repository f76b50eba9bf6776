"""Views: kinds of evidence that fail in different ways. `gestures` and `fusion` combine them."""

from violinid.methods.views import by_pitch, contour, embedding, notes, rubato, spectra
from violinid.methods.views.base import VIEWS, View

__all__ = [
    "VIEWS",
    "View",
    "by_pitch",
    "contour",
    "embedding",
    "notes",
    "rubato",
    "spectra",
]  # Importing a view registers it.
