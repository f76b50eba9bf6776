"""`violinid enroll`."""

from argparse import Namespace

from violinid.cli.answers import model_from
from violinid.cli.paths import expand
from violinid.core.errors import ViolinidError


def enroll(options: Namespace) -> int:
    if options.out.exists():
        raise ViolinidError(f"{options.out} exists, and a model is never overwritten. Choose a new name for --out.")
    model = model_from(options).enroll(options.name, expand(options.paths))
    model.save(options.out)
    print(f"{options.out} knows {len(model.classes)} performers, now with {model.classes[-1]}.")
    return 0
