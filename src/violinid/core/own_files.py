"""How each kind of output is recognised, from its content. Those of every release are."""

import json
import re
import zipfile
from pathlib import Path

from violinid.core.overwrite import Recogniser, head

_ICON = b'<link rel="icon" href="data:,">'  # With our style, it opens every page of ours.
_STYLE = b"color: #1d2733"
_CONFIG_KEYS = (b"seed", b"resume", b"checkpoints", b"split", b"trainer", b"model", b"data")


def page(title: str) -> Recogniser:
    """Recognises our pages whose title matches the regular expression."""

    def is_page(path: Path) -> bool:
        start = head(path)
        return _ICON in start and _STYLE in start and bool(re.search(f"<title>{title}</title>".encode(), start))

    return is_page


def table(header: str) -> Recogniser:
    """Recognises our CSV files whose first line matches the regular expression."""

    def is_table(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.fullmatch(f"\ufeff{header}\r\n".encode(), file.readline(10**7), re.DOTALL))

    return is_table


def is_comparison_markdown(path: Path) -> bool:
    """Whether it holds the tables of `violinid report`, and no word besides."""
    rows = r"[^\n]*\n(\|[^\n]*\|\n)+\n?"
    tables = rf"(### [^\n]*, split by [^\n]*; [^\n]* by \w+\n\n\| model \|{rows}(\| run \| score \|{rows})?)+"
    return bool(re.fullmatch(tables, path.read_text(encoding="utf-8")))


def is_run_config(path: Path) -> bool:
    """Whether it is the config.yaml that a run saves."""
    return all(re.search(rb"^%b:" % key, head(path), re.MULTILINE) for key in _CONFIG_KEYS)


def is_sweep_config(path: Path) -> bool:
    """Whether it is the multirun.yaml that Hydra saves for a sweep of ours."""
    return b"_target_: violinid.cli.runs.SweepNotice" in head(path)


def is_results(path: Path) -> bool:
    """Whether it is a run's results.json."""
    return {"format", "violinid", "split"} <= json.loads(path.read_bytes()).keys()


def is_trained_model(path: Path) -> bool:
    """Whether it is a model file as a run saves it, with nobody enrolled since. It is not unpickled."""
    with zipfile.ZipFile(path) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        pickled = archive.read(name)
    return b"violinid" in pickled[:64] and b"\x08\0\0\0enrolled" not in pickled
