"""A run folder is locked, and holds the files of one run whenever it is looked at."""

import os
from pathlib import Path

import pytest

from violinid import ViolinidError
from violinid.runs import folder as module
from violinid.runs.folder import BOARD, CONFIG, MODEL, OUTPUTS, RESULTS, change_over, draft, run_folder, saved_config


class Killed(BaseException):
    pass


def config(name):
    return "".join(f"{key}: {name}\n" for key in ("seed", "resume", "checkpoints", "split", "trainer", "model", "data"))


def perform(folder, name, resume=False):
    with run_folder(folder, None if resume else config(name), [], force=True):
        (draft(folder) / BOARD).mkdir(parents=True)
        for file in [*OUTPUTS.keys() - {CONFIG}, f"{BOARD}/events.out.tfevents.{name}"]:
            (draft(folder) / file).write_text(name)
        change_over(folder)


def runs_in(folder):
    files = [folder / name for name in OUTPUTS] + list((folder / BOARD).glob("*"))
    return {path.read_text().split()[-1] for path in files if path.exists()}


def test_a_kill_at_any_step_mixes_no_runs_and_the_next_run_mends_it(tmp_path):
    for step in range(100):
        folder, steps = tmp_path / str(step), iter(range(step))
        perform(folder, "old")

        def dying(original, steps=steps):
            def call(*arguments, **options):
                if next(steps, None) is None:
                    raise Killed  # As is every later step, so that nothing is cleared up.
                return original(*arguments, **options)

            return call

        with pytest.MonkeyPatch.context() as patch:
            for name in ("rename", "replace", "unlink"):
                patch.setattr(Path, name, dying(getattr(Path, name)))
            patch.setattr(module, "_locked", lambda folder: pytest.MonkeyPatch.context())  # Death frees a lock.
            try:
                perform(folder, "new")
                break
            except Killed:
                pass
        assert len(runs_in(folder)) == 1 and (folder / MODEL).exists(), step
        assert not (folder / RESULTS).exists() or all((folder / name).exists() for name in OUTPUTS), step
        latest = saved_config(folder).read_text().split()[-1]
        perform(folder, latest, resume=True)
        assert runs_in(folder) == {latest}
    assert 15 < step < 99
    assert {path.name for path in folder.iterdir()} == {*OUTPUTS, "tensorboard"}


def test_a_second_run_is_refused_while_the_first_lasts(tmp_path):
    with run_folder(tmp_path, config("first"), []):
        with pytest.raises(ViolinidError, match="Another run is writing"):
            perform(tmp_path, "second")
        assert (tmp_path / CONFIG).read_text() == config("first")
    perform(tmp_path, "second")


def test_other_ranks_pass_through_the_main_ranks_lock(tmp_path, monkeypatch):
    with run_folder(tmp_path, config("main"), []):
        monkeypatch.setattr(os, "environ", dict(os.environ, TORCHELASTIC_RUN_ID="1", RANK="1", LOCAL_RANK="1"))
        with run_folder(tmp_path, config("other"), []):
            assert saved_config(tmp_path).read_text() == config("main")


def test_a_refused_run_leaves_nothing_and_takes_nothing(tmp_path):
    perform(tmp_path / "used", "old")
    before = sorted(tmp_path.rglob("*"))
    for name in ("new", "used"):
        with pytest.raises(ViolinidError, match="refused"), run_folder(tmp_path / name, config("new"), [], force=True):
            raise ViolinidError("refused")
    assert sorted(tmp_path.rglob("*")) == before
    assert saved_config(tmp_path / "used").read_text() == config("old")
