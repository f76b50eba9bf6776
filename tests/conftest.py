import os
from pathlib import Path

import numpy as np
import pytest
from helpers import run

from violinid.allocator import keep_pages
from violinid.data import demo
from violinid.data.demo import write_take
from violinid.data.synth import Piece, Player
from violinid.report.page import STYLE

keep_pages()


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test touches the user's cache, weights or working folder."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("VIOLINID_TEST_DATA"):
            patch.setenv("VIOLINID_TEST_DATA", str(Path(os.environ["VIOLINID_TEST_DATA"]).resolve()))
        patch.setenv("VIOLINID_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("VIOLINID_WEIGHTS", raising=False)
        patch.delenv("VIOLINID_DATA", raising=False)
        patch.setitem(STYLE, "figure.constrained_layout.use", False)  # It is a quarter of a small run's time.
        patch.chdir(tmp_path_factory.mktemp("work"))
        yield


@pytest.fixture(scope="session")
def real_data(isolated):
    if not os.environ.get("VIOLINID_TEST_DATA"):
        pytest.skip("VIOLINID_TEST_DATA is not set")
    return Path(os.environ["VIOLINID_TEST_DATA"])


@pytest.fixture
def published(real_data, monkeypatch):
    monkeypatch.setenv("VIOLINID_WEIGHTS", str(real_data / "published"))
    return real_data / "published"


@pytest.fixture(scope="session")
def players(tmp_path_factory):
    """Synthetic takes: three players in four pieces, a fifth piece of each in unseen/, and a stranger."""
    folder = tmp_path_factory.mktemp("players")
    rng = np.random.default_rng(5)
    cast = Player.cast(4, rng)
    pieces = [Piece.compose(11, rng) for _ in range(5)]
    lines = ["path,performer,piece"]
    for who, (name, player) in enumerate(zip(("ann", "bo", "cy", "stranger"), cast, strict=True)):
        for number, piece in enumerate(pieces):
            listed = number < 4 and name != "stranger"
            path = f"{name}/{number}.flac" if listed or name == "stranger" else f"unseen/{name}.flac"
            write_take(folder / path, player, piece, 10 * who + number)
            lines += [f"{path},{name},p{number}"] * listed
    (folder / "takes.csv").write_text("\n".join(lines) + "\n")
    return folder


@pytest.fixture(scope="session")
def tags(tmp_path_factory):
    """demo_tags with 15 clips: 10 to learn from, 2 to validate on and 3 to test on."""
    folder = tmp_path_factory.mktemp("tags")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "TAGGED_CLIPS", 15)
        demo.demo_tags_manifest(folder)
    return ["data=demo_tags", f"data.path={folder}"]


@pytest.fixture
def brief(players, tmp_path):
    """Two players, three short takes of each."""
    rows = [f"{players}/{name}/{piece}.flac,{name},1.5" for name in ("ann", "bo") for piece in range(3)]
    (tmp_path / "brief.csv").write_text("\n".join(["path,performer,end", *rows]))
    return tmp_path / "brief.csv"


@pytest.fixture(scope="session")
def fusion_run(players, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fusion")
    run(
        "finetune",
        players / "takes.csv",
        "pretrained=none",
        "model.copies=1",
        "split.folds=2",
        f"hydra.run.dir={folder}",
    )
    return folder
