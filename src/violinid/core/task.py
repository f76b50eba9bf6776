"""All that passes from the data to a network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    classes: list[str]
    multi_label: bool = False
