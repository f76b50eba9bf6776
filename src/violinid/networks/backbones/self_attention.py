"""The self-attention tagger of Won, Chun and Serra (2019)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.networks.backbone import Backbone
from violinid.networks.blocks import residual_stack
from violinid.networks.front_ends import MelFrontEnd

WIDTH, HEADS = 256, 8


class EncoderLayer(nn.Module):
    """A Transformer layer on (batch, tokens, 256), with its norms after the sums."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.merge = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.attention_norm, self.output_norm = (nn.LayerNorm(WIDTH, eps=1e-12) for _ in range(2))
        self.dropout = nn.Dropout(0.4)
        self.attention_dropout = 0.5

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            project(tokens).unflatten(2, (HEADS, -1)).transpose(1, 2) for project in (self.query, self.key, self.value)
        )
        dropout = self.attention_dropout if self.training else 0.0
        attended = functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        tokens = self.attention_norm(tokens + self.dropout(self.merge(attended.transpose(1, 2).flatten(2))))
        return self.output_norm(tokens + self.dropout(self.narrow(functional.gelu(self.widen(tokens)))))


class Encoder(nn.Module):
    """Attention over the time steps, with no positional encoding, read out at a fixed class token."""

    token: Tensor

    def __init__(self) -> None:
        super().__init__()
        # The published weights were trained with this token, which their files do not hold.
        self.register_buffer("token", torch.tensor(np.random.RandomState(0).rand(WIDTH)).float(), persistent=False)
        self.layers = nn.Sequential(EncoderLayer(), EncoderLayer())

    def forward(self, image: Tensor) -> Tensor:
        steps = image.amax(2).transpose(1, 2)
        return self.layers(torch.cat([self.token.expand(steps.shape[0], 1, -1), steps], 1))[:, 0]


class SelfAttention(Backbone):
    """Seven residual blocks, and two Transformer layers."""

    published_as = "attention"

    def __init__(self, mels: int = 128, samples: int = 240_000) -> None:
        layers = residual_stack([128, 128] + [WIDTH] * 5, [(2, 2)] * 3 + [(2, 1)] * 4)
        body = {"front": MelFrontEnd(mels), **layers, "encoder": Encoder()}
        super().__init__(samples, WIDTH, body, {"pooler": nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh())})


BACKBONE = SelfAttention
