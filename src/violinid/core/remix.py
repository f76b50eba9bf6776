"""What training copies are remixed with."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Remix:
    """A user's accompaniments and impulse responses. Where there are none, they are synthesised."""

    accompaniments: tuple[Path, ...] = field(default=(), repr=False, compare=False)
    rooms: tuple[Path, ...] = field(default=(), repr=False, compare=False)
    digest: str = ""  # Of those files. It stands for them in the cache's keys.
