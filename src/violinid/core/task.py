"""All that passes from the data to a network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    """The names of the outputs, and whether several can hold at once, as tags do."""

    classes: list[str]
    multi_label: bool = False
