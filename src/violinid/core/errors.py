"""The one exception that users see, and help with wording it."""

from collections.abc import Collection, Iterable


class ViolinidError(Exception):
    """A problem that the user can mend. The message names the cause and the remedy."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Indented lines to end a message with."""
    lines = [f"\n  {item}" for item in items]
    more = f"\n  … and {len(lines) - most} more" if len(lines) > most else ""
    return "".join(lines[:most]) + more


def require_choice(setting: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ViolinidError(f"{setting}={value} is not known. Choose from: {', '.join(map(str, choices))}.")
