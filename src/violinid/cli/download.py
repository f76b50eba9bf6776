"""`violinid download`."""

import sys
from argparse import Namespace

from violinid.core.errors import ViolinidError
from violinid.core.files import data_home
from violinid.data.sources.download import OFFERS


def download(options: Namespace) -> int:
    """Fetch and unpack a source set, once the user has accepted its size and licence."""
    folder = options.to or data_home() / options.name
    if options.name == "msd":
        from violinid.data.sources.msd import WHAT_TO_BRING

        raise ViolinidError(f"{WHAT_TO_BRING} Put it all in {folder}.")
    offer = OFFERS[options.name]
    print(f"{options.name} goes to {folder}\nSize: {offer.size}\nLicence: {offer.licence}", flush=True)
    if offer.note:
        print(offer.note, flush=True)
    if not options.yes and not (sys.stdin.isatty() and input("Download it? [y/N] ").lower().startswith("y")):
        raise ViolinidError("Nothing was downloaded. Add --yes to accept the size and licence.")
    try:
        offer.download(folder, options.quality, options.force)
    except ViolinidError as error:
        raise ViolinidError(f"{error}\n{offer.note}".strip()) from error
    model = "model=contour " * (options.name == "etudes")
    print(f"Done. Next: violinid train {model}data={options.name}" + f" data.path={folder}" * bool(options.to))
    return 0
