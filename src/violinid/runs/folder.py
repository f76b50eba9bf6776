"""A run's folder: guarded, locked, and never holding one run's model beside another's results.

A run writes its results into a draft. Once all are there, the draft is renamed and moved into place, and whoever
next enters the folder finishes a move that was interrupted.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from violinid.core import own_files
from violinid.core.errors import ViolinidError
from violinid.core.files import write_bytes, write_text
from violinid.core.hardware import is_main_rank
from violinid.core.overwrite import Recogniser, check_output, is_recognised

CONFIG, MODEL, RESULTS = "config.yaml", "model.ckpt", "results.json"
PENDING_CONFIG = "state/config.yaml"  # That of an unfinished run, while config.yaml belongs to the one before.
BOARD, EVENTS = "tensorboard/result", "events.out.tfevents.*"
LOCK, DRAFT, READY = ".run.lock", ".run.draft", ".run.ready"
OUTPUTS: dict[str, Recogniser] = {  # In the order in which they appear.
    MODEL: own_files.is_trained_model,
    CONFIG: own_files.is_run_config,
    "split.csv": own_files.table("fold,side,path,start,end,label"),
    "predictions.csv": own_files.table("path,(label,predicted|fold,.*,predicted,.*)"),
    "report.html": own_files.page(".*"),
    RESULTS: own_files.is_results,
}


def saved_config(folder: Path) -> Path:
    """The settings of the latest run that was started in ``folder``, which a resume carries on with."""
    places = (folder / PENDING_CONFIG, folder / READY / CONFIG, folder / CONFIG)
    return next((place for place in places if place.exists()), places[-1])


def draft(folder: Path) -> Path:
    """Where a run writes its results, for ``change_over`` to move into ``folder``."""
    return folder / DRAFT


def change_over(folder: Path) -> None:
    """Put the draft in the place of the earlier run."""
    if (config := saved_config(folder)).exists():
        write_bytes(draft(folder) / CONFIG, config.read_bytes())
    draft(folder).rename(folder / READY)
    _move_in(folder)


def _move_in(folder: Path) -> None:
    """It can be repeated from any point. There is a model at all times, and all beside it is of the same run."""
    ready = folder / READY
    (folder / PENDING_CONFIG).unlink(missing_ok=True)
    if (ready / MODEL).exists():
        for path in [*(folder / name for name in reversed(OUTPUTS) if name != MODEL), *(folder / BOARD).glob(EVENTS)]:
            path.unlink(missing_ok=True)
    for name in OUTPUTS:
        if name == RESULTS:
            for events in (ready / BOARD).glob(EVENTS):
                (folder / BOARD).mkdir(parents=True, exist_ok=True)
                events.replace(folder / BOARD / events.name)
        if (ready / name).exists():
            (ready / name).replace(folder / name)
    shutil.rmtree(ready)
    with suppress(OSError):
        (folder / "state").rmdir()  # Only if no network was trained.


def _guard(folder: Path, inputs: list[Path], force: bool) -> None:
    """Only files beside a run's config count as a run's: a model that was copied here is the user's."""
    is_run = is_recognised(saved_config(folder), own_files.is_run_config)
    for name, is_ours in OUTPUTS.items():
        check_output(folder / name, is_ours if is_run else lambda path: False, inputs, force)
    for path in [*folder.glob("state/**/*.ckpt"), *(folder / BOARD).glob(EVENTS)]:
        check_output(path, lambda path: is_run, inputs, force)
    check_output(folder / PENDING_CONFIG, own_files.is_run_config, inputs, force)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise ViolinidError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / LOCK).unlink()  # While it is held, so that nobody else's lock is removed.
        lock.release()
        with suppress(OSError):
            folder.rmdir()  # Only if the run left nothing.


@contextmanager
def _config_kept(folder: Path, config: str) -> Iterator[None]:
    """Save the config before the run, for a resume; take it back if the run is refused before it trains."""
    holds_others = any(os.path.lexists(folder / name) for name in (*OUTPUTS, PENDING_CONFIG))
    path = folder / (PENDING_CONFIG if holds_others else CONFIG)
    earlier = path.read_bytes() if path.exists() else None
    write_text(path, config)
    started = path.stat().st_mtime_ns
    try:
        yield
    except ViolinidError:
        if all(state.stat().st_mtime_ns < started for state in folder.glob("state/**/*.ckpt")):
            path.unlink(missing_ok=True)
            if earlier:
                write_bytes(path, earlier)
            with suppress(OSError):
                (folder / "state").rmdir()
        raise


@contextmanager
def run_folder(
    folder: Path, config: str | None, inputs: Iterable[str | os.PathLike[str] | None], force: bool = False
) -> Iterator[None]:
    """Hold ``folder`` for one run. Raises ViolinidError if another run holds it, or a user's file is in the way.

    ``config`` is the YAML to save, or None for a resume. ``inputs`` are the manifests, folders and weights that the
    run reads. Ranks other than the main one write nothing, and pass straight through.
    """
    with ExitStack() as stack:
        if is_main_rank():
            given = [Path(each).expanduser() for each in inputs if each]
            check_output(folder / LOCK, lambda path: True, [])
            stack.enter_context(_locked(folder))
            if (folder / READY).exists():
                _move_in(folder)
            _guard(folder, given, force)
            shutil.rmtree(draft(folder), ignore_errors=True)
            stack.callback(shutil.rmtree, draft(folder), ignore_errors=True)
            if config is not None:
                stack.enter_context(_config_kept(folder, config))
        yield
