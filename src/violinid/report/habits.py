"""Playing styles side by side, as a table and in words."""

from collections.abc import Sequence

from violinid.features.style import MEASURES, Style, median, shown

NOTICEABLE = 0.5  # A difference between medians, as a share of the other's interquartile range.


def in_words(items: Sequence[str]) -> str:
    """Such as ``a, b and c``."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def difference(subject: str, own: Style, name: str, other: Style) -> str:
    """What ``subject`` does unlike ``name``, and what alike."""
    alike, unlike = [], []
    for key in (key for key in MEASURES if key in own and key in other):
        measure, apart = MEASURES[key], median(own[key]) - median(other[key])
        if abs(apart) <= max(NOTICEABLE * (other[key][-10] - other[key][9]), measure.audible):
            alike.append(measure.title.lower())
        else:
            unlike.append(measure.more if apart > 0 else measure.less)
    if not unlike:
        found = f"is alike in {in_words(alike)}" if alike else "has too few notes to compare"
        return f"Beside {name}, {subject} {found}."
    rest = f" They are alike in {in_words(alike)}." if alike else ""
    return f"Beside {name}, {subject} has {in_words(unlike)}.{rest}"


def median_rows(styles: Sequence[Style]) -> list[list[str]]:
    """For each measure, its title and each style's median. A star marks an older model's rough figure."""

    def cell(style: Style, key: str) -> str:
        quantiles = shown(style, key)
        decimals = 0 if MEASURES[key].unit.startswith("ms") else 1
        return f"{median(quantiles):z.{decimals}f}{'*' * (key not in style)}" if quantiles else "–"

    return [[f"{each.title} ({each.unit})", *(cell(style, key) for style in styles)] for key, each in MEASURES.items()]
