"""Reading a finished run's predictions.csv."""

import csv
import io
import logging
import math
from collections import defaultdict
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.core.files import read_text
from violinid.evaluation.uncertainty import Answer, Answers, score_of

log = logging.getLogger(__name__)


def read_answers(folder: Path, name: str, score: float, count: int) -> Answers | None:
    """The run's ``count`` answers, or None unless they are there and give the ``score`` that its results hold."""
    path = folder / "predictions.csv"
    if not path.exists():
        return None
    try:
        _, *rows = filter(
            None, csv.reader(io.StringIO(read_text(path, "a run's predictions", 500)), skipinitialspace=True)
        )
        answers = defaultdict(list)
        for recording, fold, truth, predicted, *_ in rows:
            answers[recording, truth].append(Answer(fold, predicted))
        if len(rows) == count and math.isclose(score_of(answers, name), score, abs_tol=1e-6):
            return dict(answers)
    except (ViolinidError, ValueError, csv.Error):
        pass
    log.info("%s does not agree with its results.json, or was saved in another layout. That run is not paired.", path)
    return None
