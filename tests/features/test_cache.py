import os
from pathlib import Path

import numpy as np
import pytest
from helpers import run, write_noise

from violinid import ViolinidError
from violinid.analysis.section import Preparation
from violinid.audio import decode
from violinid.core.take import Take
from violinid.features.cache import FeatureCache
from violinid.features.waveform import Wave


def test_the_cache_notices_changes_and_damage_and_otherwise_decodes_once(tmp_path, monkeypatch):
    take, cache = Take(write_noise(tmp_path / "a.wav")), FeatureCache(Preparation("all"))
    first = cache.get([take], [Wave(16_000)])[take]
    original = first["wave"].copy()
    with monkeypatch.context() as patch:
        patch.delattr(decode, "blocks")
        assert np.array_equal(cache.get([take], [Wave(16_000)])[take]["wave"], original)
    with open(f"{first.maps[0].folder}/wave", "wb"):  # noqa: PTH123
        pass
    assert np.array_equal(cache.get([take], [Wave(16_000)])[take]["wave"], original)
    assert len(cache.get([take], [Wave(8_000)])[take]["wave"]) == 8_000
    assert FeatureCache(Preparation("all", False)).get([take], [Wave(16_000)])[take]["wave"].std() == pytest.approx(
        0.1, rel=0.05
    )
    write_noise(take.path, seed=1)
    assert not np.array_equal(cache.get([take], [Wave(16_000)])[take]["wave"], original)


def test_the_cache_checks_the_disk_first(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 10**6}))
    with pytest.raises(ViolinidError, match=r"needs 200 MB, and .* has 1 MB free.*VIOLINID_CACHE"):
        FeatureCache(Preparation()).get([Take(write_noise(tmp_path / "a.wav"))], [Wave(16_000)])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("wave", lambda content: content[:100] + bytes(8) + content[108:]),
        ("index.json", lambda content: content.replace(b"<f4", b"<i4")),
        ("index.json", lambda content: b"{}".ljust(len(content))),
        ("index.json", lambda content: b"7".ljust(len(content))),
    ],
)
def test_damage_that_keeps_size_and_date_is_found_and_rebuilt(name, damage, tmp_path):
    take, cache = Take(write_noise(tmp_path / "a.wav")), FeatureCache(Preparation("all"))
    features = cache.get([take], [Wave(16_000)])[take]
    original, file = features["wave"].copy(), Path(features.maps[0].folder, name)
    stat = file.stat()
    file.write_bytes(damage(file.read_bytes()))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert np.array_equal(cache.get([take], [Wave(16_000)])[take]["wave"], original)


def test_the_cache_command_shows_the_size_and_clears_only_features(tmp_path, monkeypatch):
    monkeypatch.setenv("VIOLINID_CACHE", str(tmp_path))
    take = Take(write_noise(tmp_path / "features/mine/a.wav"))
    weights = write_noise(tmp_path / "weights/w.wav")
    FeatureCache(Preparation("all")).get([take], [Wave(16_000)])
    assert run("cache").out.splitlines()[1].split() == ["features", "64", "kB"]
    assert run("cache", "--clear").out.splitlines()[2].split() == ["features", "0", "bytes"]
    assert take.path.exists() and weights.exists()
