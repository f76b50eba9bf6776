"""A Hugging Face audio encoder as a backbone: Whisper's, or one that reads a waveform, such as wav2vec 2.0."""

import logging
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.audio.dsp import mel_bank
from violinid.core.errors import ViolinidError
from violinid.core.hardware import in_float32
from violinid.networks.backbone import Backbone

HUGGING_FACE = "huggingface"
WHISPER_FFT, WHISPER_HOP = 400, 160
# Random masks and dropped layers leave weights without a gradient, and draw on NumPy's global seed.
DETERMINISTIC = {"apply_spec_augment": False, "mask_time_prob": 0.0, "mask_feature_prob": 0.0, "layerdrop": 0.0}


def _transformers() -> ModuleType:
    try:
        import transformers
    except ImportError as error:
        raise ViolinidError("A Hugging Face encoder needs the huggingface extra: pip install transformers") from error
    logging.getLogger("transformers").setLevel(logging.ERROR)  # It lists the weights of the heads that we drop.
    transformers.logging.disable_progress_bar()
    return transformers


class WhisperFrontEnd(nn.Module):
    """From (batch, samples) at 16 kHz to Whisper's (batch, mels, frames) log spectrum."""

    bank: Tensor

    def __init__(self, mels: int) -> None:
        super().__init__()
        self.register_buffer("bank", mel_bank(WHISPER_FFT, 16_000, mels, "slaney"), persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        with in_float32(wave):
            window = torch.hann_window(WHISPER_FFT, dtype=torch.float32, device=wave.device)
            spectrum = torch.stft(wave.float(), WHISPER_FFT, WHISPER_HOP, window=window, return_complex=True)
            bands = (self.bank.float().T @ (spectrum.real.square() + spectrum.imag.square())).clamp(min=1e-10).log10()
        bands = bands[:, :, : wave.shape[1] // (2 * WHISPER_HOP) * 2]
        return ((bands.maximum(bands.amax((1, 2), keepdim=True) - 8) + 4) / 4).to(self.bank.dtype)


class Standardise(nn.Module):
    """Each (batch, samples) clip with zero mean and unit variance."""

    def forward(self, wave: Tensor) -> Tensor:
        return functional.layer_norm(wave, wave.shape[1:], eps=1e-7)


class PooledLayers(nn.Module):
    """(batch, width): the mean over time and over all layers. The last alone keeps the words and loses the sound."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Tensor) -> Tensor:
        layers = self.model(inputs, output_hidden_states=True).hidden_states
        return torch.stack([functional.layer_norm(layer, layer.shape[2:]).mean(1) for layer in layers]).mean(0)


class HuggingFaceEncoder(Backbone):
    """Built from its ``config`` alone, so that a model file opens with no download and runs no code from the hub."""

    dropout = 0.2

    def __init__(
        self, config: dict[str, Any] | None = None, rate: int = 16_000, standardise: bool = False, seconds: float = 5.0
    ) -> None:
        if config is None:
            raise ViolinidError(
                "model=huggingface takes its architecture from its weights. "
                "Use `violinid finetune` with a name, such as pretrained=openai/whisper-tiny."
            )
        transformers, samples = _transformers(), round(seconds * rate)
        # An implementation may name code on the hub, so the library's default serves.
        plain = {key: value for key, value in config.items() if "implementation" not in key and key != "auto_map"}
        settings = transformers.AutoConfig.for_model(**plain | DETERMINISTIC)
        front: nn.Module = Standardise() if standardise else nn.Identity()
        if settings.model_type == "whisper":
            settings.max_source_positions = samples // (2 * WHISPER_HOP)  # It would pad every clip to 30 s.
            model = transformers.models.whisper.modeling_whisper.WhisperEncoder(settings)
            front = WhisperFrontEnd(settings.num_mel_bins)
        else:
            model = transformers.AutoModel.from_config(settings, trust_remote_code=False, dtype=torch.float32)
        width = settings.hidden_size
        body = {"front": front, "encoder": PooledLayers(model)}
        super().__init__(samples, width, body, {"norm": nn.BatchNorm1d(width)})
        self.rate = rate

    def load_encoder(self, weights: dict[str, Tensor]) -> None:
        """Take the weights that ``fetch_encoder`` gave."""
        model = self.get_submodule("stages.encoder.model")
        own = model.state_dict()
        if (positions := "embed_positions.weight") in own:
            if len(own[positions]) > len(weights[positions]):
                raise ViolinidError("Whisper takes clips of up to 30 s. Lower model.network.seconds.")
            weights = weights | {positions: weights[positions][: len(own[positions])]}
        model.load_state_dict({key: weights[key] for key in own})


def fetch_encoder(name: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The arguments of ``HuggingFaceEncoder``, and its weights, from a name on the hub or a folder."""
    transformers = _transformers()
    try:
        inputs = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise ViolinidError(
            f"pretrained={name} gives no Hugging Face audio encoder: {str(error).splitlines()[0]} "
            "Give a name such as openai/whisper-tiny, or a folder that holds one."
        ) from error
    whisper = model.config.model_type == "whisper"
    if not whisper and (model.main_input_name != "input_values" or getattr(inputs, "feature_size", None) != 1):
        raise ViolinidError(f"{name} is neither Whisper nor an encoder of waveforms, such as wav2vec 2.0 or HuBERT.")
    config = {key: value for key, value in model.config.to_dict().items() if key[0] != "_" and "label" not in key}
    arguments = {"config": config, "rate": inputs.sampling_rate, "standardise": not whisper and inputs.do_normalize}
    return arguments, dict((model.encoder if whisper else model).state_dict())
