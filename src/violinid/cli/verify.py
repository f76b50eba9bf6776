"""`violinid verify`."""

import json
from argparse import Namespace
from dataclasses import asdict

from violinid.cli.answers import model_from


def verify(options: Namespace) -> int:
    verdict = model_from(options).verify(options.first, options.second)
    if options.json:
        print(json.dumps(asdict(verdict)))
    elif verdict.probability is None:
        print(f"Similarity {verdict.similarity:.2f}. This model had no held-out pairs to judge that by.")
    else:
        print(
            f"{'One player' if verdict.same else 'Two players'}: similarity {verdict.similarity:.2f}, "
            f"probability of one player {verdict.probability:.2f}"
        )
    return 0
