import numpy as np
import pytest
from helpers import write_noise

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
    with pytest.raises(ViolinidError, match="VIOLINID_CACHE"):
        FeatureCache(Preparation()).get([Take(write_noise(tmp_path / "a.wav"))], [Wave(16_000)])
