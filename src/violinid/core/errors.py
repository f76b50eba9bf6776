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
    """Raise ViolinidError unless ``value`` is one of ``choices``."""
    if value not in choices:
        raise ViolinidError(f"{setting}={value} is not known. Choose from: {', '.join(map(str, choices))}.")


def unknown_code(kind: str, name: str) -> ViolinidError:
    """The error for a backbone, view or method that only the user's own code defines."""
    return ViolinidError(
        f"The {kind} '{name}' is not part of this violinid, and a model file never runs code by itself. "
        "If you trust the file that defines it, give it as --code FILE.py or, in Python, import it first."
    )
