"""Self-contained pages. Every value is escaped; only our own figures pass as markup."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from matplotlib.figure import Figure

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # Names stay text, drawn by the browser in any script.
    "svg.hashsalt": "violinid",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "figure.constrained_layout.use": True,
}


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A figure of this many inches, in the pages' style. Save it before leaving the block."""
    with (
        matplotlib.rc_context(STYLE),
        warnings.catch_warnings(action="ignore"),
    ):  # Of glyphs that the browser will supply.
        yield Figure((width, height))


def svg(figure: Figure) -> Markup:
    """The figure as an element to put in a page."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def svg_file(figure: str, comment: str) -> str:
    """A figure from ``svg`` as a file of its own, which opens with the comment."""
    return f'<?xml version="1.0" encoding="utf-8"?>\n<!-- {comment} -->\n{figure}'


def as_score(value: float | None) -> str:
    """Three decimals, or a dash for none."""
    return "–" if value is None else f"{value:.3f}"


def render(template: str, **values: Any) -> str:
    """A page from one of templates/. Values are escaped unless they are Markup."""
    environment = Environment(
        loader=PackageLoader("violinid.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["score"] = as_score
    return environment.get_template(template).render(values)
