"""Keeping other libraries' banners and advice out of a normal run."""

import logging
import warnings


def quieten_libraries() -> None:
    """Let only their errors through, in this process."""
    for library in ("pytorch_lightning", "lightning_fabric", "matplotlib", "torch.utils.flop_counter"):
        logging.getLogger(library).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=library)
