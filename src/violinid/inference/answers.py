"""What a model answers, and its remarks."""

from dataclasses import dataclass, field

import numpy as np

from violinid.inference.timeline import Passage

NO_VIOLIN = "No violin playing was found that the model can judge."
MARK_REGIONS = "If playing was missed, mark it in a label file and give that with --regions."
WEAK_MATCH = "The match is as weak as a stranger's. It may be someone else, or a known player on a different day."
NO_NEW_SESSION = (
    "No new recording session was tested, so the data cannot show how this model does in one. "
    "Expect more mistakes there, and probabilities that are too confident."
)
NO_TIMING = "Timing features went unused: they need references that match, or --piece and notes that match that piece."
NO_MATCH = "The references went unused: they do not play most of this take's notes."
TOO_COMMON = "Held-out pairs of two players were too often as alike as this."
NO_PAIRS = "No pairs like this one were held out: by one player and by two, with such references and such music."


@dataclass(frozen=True)
class Identification:
    """The answer for one take."""

    performer: str | None  # The best match; None if there was nothing to judge by.
    probabilities: dict[str, float]  # Likeliest first.
    known: bool | None  # False where it is probably none of them, None where the model cannot tell.
    likeness: float | None = None  # What ``known`` is decided on: higher is more like a known performer.
    remarks: list[str] = field(default_factory=list)
    timeline: list[Passage] = field(default_factory=list)
    embedding: np.ndarray | None = field(default=None, repr=False, compare=False)
    familiar: bool | None = None  # Whether the take is like what the model was tested on; None if it has no record.
    seconds_used: float = 0.0  # Of playing. Onsets alone have none.

    @property
    def ranking(self) -> list[tuple[str, float]]:
        """Names with their probabilities, likeliest first."""
        return list(self.probabilities.items())


@dataclass(frozen=True)
class Verification:
    """Whether two takes are by one player."""

    similarity: float  # A cosine; where there are references, of what differs from them.
    probability: float | None  # That one player made both, from even odds; None where the model cannot tell.
    same: bool | None  # None where there are no grounds to say either.
    remarks: list[str] = field(default_factory=list)
