"""A reconstruction of Zhang et al.'s KNN-Net (2021): Attention-CRNN, deciding by its nearest training clips."""

from violinid.networks.backbones.attention_crnn import AttentionRecurrent


class AttentionRecurrentNeighbours(AttentionRecurrent):
    """``k`` training clips vote."""

    def __init__(self, samples: int = 80_000, k: int = 11) -> None:
        super().__init__(samples)
        self.neighbours = k


BACKBONE = AttentionRecurrentNeighbours
