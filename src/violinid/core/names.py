"""When two spellings are one name."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

log = logging.getLogger(__name__)


def printable(name: str) -> str:
    """A file's name as text that any library takes. Bytes that are not UTF-8 are written as ``\\xe9``."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def tidy(name: str) -> str:
    """A name in one Unicode form, with single spaces and no invisible marks."""
    visible = "".join(letter for letter in printable(name) if letter not in "\u200b\u200e\u200f\u2060\ufeff")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def folded(name: str) -> str:
    """Equal for names that differ only in case, spacing or Unicode form."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold().replace(" ", "").replace("’", "'")


def one_spelling(column: str, names: Iterable[str]) -> dict[str, str]:
    """Map each name to the commonest of its spellings, and say which were merged."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name, count in Counter(names).items():
        spellings[folded(name)][name] = count
    chosen: dict[str, str] = {}
    for counts in spellings.values():
        usual = counts.most_common(1)[0][0]
        chosen |= dict.fromkeys(counts, usual)
        if len(counts) > 1:
            log.info("%s: %s are read as one, '%s'.", column, " and ".join(map(repr, counts)), usual)
    return chosen
