"""Times as people type and read them."""

import re

NUMBER = r"\d+(?:[.,]\d*)?|[.,]\d+"
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_PLAIN = re.compile(rf"[+-]?(?:{NUMBER})(?:[eE][+-]?\d{{1,2}})?")
_GROUPED = re.compile(r"\d{1,3}([ ,.'\u00a0\u202f])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")


def parse_seconds(text: str) -> float | None:
    """Seconds from ``83.5``, ``83,5``, ``1,083.5``, ``1:23.5`` or ``0:01:23.5``; None for anything else."""
    text = text.strip()
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if parts := _CLOCK.fullmatch(text):
        return int(parts[1] or 0) * 3600 + int(parts[2]) * 60 + float(parts[3].replace(",", "."))
    return None


def clock(seconds: float) -> str:
    """Such as ``1:07.5``."""
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"


def may_be_thousands(text: str, mark: str) -> bool:
    """Whether ``mark`` could be grouping digits here, as the comma in ``1,234`` could."""
    return re.fullmatch(rf"[1-9]\d{{0,2}}{re.escape(mark)}\d{{3}}", text.strip()) is not None
