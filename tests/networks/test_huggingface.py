"""Hugging Face encoders: small random ones from a folder, and whisper-tiny from the hub."""

import numpy as np
import pytest
import torch
import transformers
from helpers import held_note, results, run

import violinid
from violinid.audio.decode import resample
from violinid.data.synth import RATE
from violinid.networks.huggingface import HuggingFaceEncoder, fetch_encoder


@pytest.fixture(scope="module", params=["whisper", "wav2vec2"])
def encoder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    torch.manual_seed(0)
    if request.param == "whisper":
        sizes = {
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 16))
        }
        model, inputs = (
            transformers.WhisperModel(transformers.WhisperConfig(d_model=16, **sizes)),
            transformers.WhisperFeatureExtractor(),
        )
    else:
        sizes = {
            "hidden_size": 16,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "intermediate_size": 16,
            "conv_dim": [8] * 7,
        }
        model, inputs = (
            transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**sizes)),
            transformers.Wav2Vec2FeatureExtractor(),
        )
    model.save_pretrained(folder)
    inputs.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("tune", ["head", "all"])
def test_an_encoder_is_frozen_or_tuned_and_its_model_needs_no_download(tune, encoder, brief, players, tmp_path):
    settings = ["model.network.seconds=1", f"training.tune={tune}", "trainer.max_epochs=1", "split.folds=1"]
    run("finetune", brief, "model=huggingface", f"pretrained={encoder}", *settings, "--out", tmp_path)
    _, before = fetch_encoder(str(encoder))
    moved = encoder.rename(encoder.with_name("moved"))
    try:
        model = violinid.load(tmp_path)
    finally:
        moved.rename(encoder)
    after = model.identifier.network.backbone.stages.encoder.model.state_dict()
    key = next(key for key in after if "q_proj.weight" in key)
    assert torch.equal(before[key], after[key]) == (tune == "head")
    assert torch.allclose(before[key], after[key], atol=1e-2)
    assert sorted(model.identify(players / "unseen/ann.flac").probabilities) == ["ann", "bo"]


def test_the_default_method_with_an_embedding_view(encoder, players, tmp_path):
    run(
        "finetune",
        players / "takes.csv",
        "model.backbone=huggingface",
        f"pretrained={encoder}",
        "split.folds=1",
        "--out",
        tmp_path,
    )
    assert "embedding" in results(tmp_path)["table"]
    assert violinid.load(tmp_path).identify(players / "unseen/cy.flac").performer == "cy"


def test_a_stored_config_names_no_code_to_fetch(encoder):
    arguments, _ = fetch_encoder(str(encoder))
    arguments["config"] |= {"attn_implementation": "someone/kernel", "_attn_implementation": "someone/kernel"}
    assert HuggingFaceEncoder(**arguments).stages.encoder.model.config._attn_implementation in ("sdpa", "eager", None)


def test_a_folder_without_an_encoder_is_named(brief, tmp_path):
    assert (
        "no Hugging Face audio encoder"
        in run("finetune", brief, "model=huggingface", f"pretrained={tmp_path}", status=1).err
    )


def test_whisper_tiny_computes_what_transformers_does():
    name = "openai/whisper-tiny"
    try:
        arguments, weights = fetch_encoder(name)
    except violinid.ViolinidError as error:
        pytest.skip(str(error))
    backbone = HuggingFaceEncoder(**arguments, seconds=30).eval()
    backbone.load_encoder(weights)
    wave = np.resize(resample(held_note(69).samples, RATE, 16_000), 480_000)
    inputs = transformers.AutoFeatureExtractor.from_pretrained(name)(wave, sampling_rate=16_000, return_tensors="pt")
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(name).encoder(inputs.input_features).last_hidden_state
        found = backbone.stages.encoder.model(backbone.stages.front(torch.from_numpy(wave)[None])).last_hidden_state
    assert (found - expected).norm() < 1e-3 * expected.norm()
