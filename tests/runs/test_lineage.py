"""No run tests weights on what they were trained on."""

import shutil

import numpy as np
import pytest
import soundfile
import torch
from helpers import table
from tiny_networks import Small

import violinid
from violinid.core import lineage
from violinid.core.take import Take

QUICK = {"model": Small, "trainer": {"max_epochs": 1}}


def manifest(path, takes):
    path.write_text("\n".join(["path,performer", *(f"{take},{take.parent.name}" for take in takes)]))
    return path


@pytest.fixture(scope="module")
def generations(players, tmp_path_factory):
    """Weights pretrained on ann and bo, those tuned on two others, and the takes that the first learned."""
    folder = tmp_path_factory.mktemp("generations")
    first, second = (
        manifest(folder / f"{names[0]}.csv", [players / f"{name}/{piece}.flac" for name in names for piece in range(4)])
        for names in (("ann", "bo"), ("cy", "stranger"))
    )
    parent = violinid.train(first, **QUICK, out=folder / "parent", checkpoints=folder).folder
    child = violinid.finetune(
        second, **QUICK, pretrained=parent / "model.ckpt", split={"folds": 1}, out=folder / "child"
    ).folder
    learned = [row["path"] for row in table(parent / "split.csv") if row["side"] != "test"]
    return parent / "model.ckpt", child / "model.ckpt", learned


@pytest.mark.parametrize("form", ["copy", "trimmed mp3"])
@pytest.mark.parametrize("generation", range(2))
@pytest.mark.parametrize("model", [Small, {"name": "fusion", "backbone": "Small"}])
def test_learned_takes_are_refused_under_any_name(model, generation, form, generations, tmp_path):
    for number, take in enumerate(generations[2]):
        path = tmp_path / f"data/{'xy'[number % 2]}/{number}.flac"
        path.parent.mkdir(parents=True, exist_ok=True)
        if form == "copy":
            shutil.copy(take, path)
        else:
            samples, rate = soundfile.read(take)
            soundfile.write(path.with_suffix(".mp3"), 0.5 * samples[12_345:], rate, compression_level=0.3)
    with pytest.raises(violinid.ViolinidError, match="trained on recordings that this run would test on") as refusal:
        violinid.finetune(tmp_path / "data", model=model, pretrained=generations[generation], split={"folds": "all"})
    assert str(refusal.value).count(str(tmp_path)) == len(generations[2]) == 6


def test_only_the_test_side_counts(generations, tmp_path):
    parent = generations[0]
    same_split = violinid.finetune(
        parent.parents[1] / "ann.csv", **QUICK, pretrained=parent, split={"folds": 1}, out=tmp_path
    )
    assert not {row["path"] for row in table(same_split.folder / "predictions.csv")} & set(generations[2])


def test_a_source_set_is_remembered_too(tags, tmp_path):
    folder = tags[1].partition("=")[2]
    weights = violinid.train({"name": "demo_tags", "path": folder}, **QUICK, out=tmp_path / "run").folder / "model.ckpt"
    (tmp_path / "m.csv").write_text(
        "path,performer\n" + "".join(f"{folder}/{n}.flac,{'xy'[n % 2]}\n" for n in range(4))
    )
    with pytest.raises(violinid.ViolinidError, match="would test on"):
        violinid.finetune(tmp_path / "m.csv", **QUICK, pretrained=weights)


def test_weights_of_an_older_format_are_judged_by_the_name_of_their_set(generations, brief, tmp_path):
    stored = torch.load(generations[0])
    del stored["state"]["network"]["lineage"]
    torch.save(stored | {"version": 2, "about": stored["about"] | {"data": "solo"}}, tmp_path / "old.ckpt")
    with pytest.raises(violinid.ViolinidError, match="trained on data=solo"):
        violinid.finetune({"name": "solo", "path": brief}, **QUICK, pretrained=tmp_path / "old.ckpt")


def test_a_large_set_is_remembered_by_excerpts_of_every_take(brief, monkeypatch):
    monkeypatch.setattr(lineage, "MOST_FRAMES", 2_000)
    prints = [np.arange(length, dtype=np.uint32) + 10**6 * number for number, length in enumerate((20_000, 100))]
    kept = lineage.Lineage.of((Take(brief), {"fingerprint": each}) for each in prints)
    assert [len(each) // 4 for each in kept.fingerprints] == [250] * 8 + [100]
    assert lineage.Lineage.from_state(kept.state()) == kept
