"""`violinid verify`."""

import json
from argparse import Namespace
from dataclasses import asdict

from violinid.cli.answers import model_from


def verify(options: Namespace) -> int:
    """Print the verdict on two takes. Returns the exit status."""
    verdict = model_from(options).verify(options.first, options.second, references=options.references)
    if options.json:
        print(json.dumps(asdict(verdict)))
    elif verdict.same is None:
        print(f"Cannot tell: similarity {verdict.similarity:.2f}.", *verdict.remarks)
    else:
        print(
            f"{'One player' if verdict.same else 'Two players'}: similarity {verdict.similarity:.2f}, "
            f"probability of one player {verdict.probability:.2f}"
        )
    return 0
