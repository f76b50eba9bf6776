"""The settings of a run, as plain types. Their defaults and meanings are in conf/."""

from dataclasses import dataclass
from typing import Any

from violinid.core.errors import ViolinidError, require_choice

# Each name of a precision, and Lightning's for it.
PRECISIONS = {
    "auto": None,
    **{"float32": "32-true", "32": "32-true", "64": "64-true", "bf16": "bf16-mixed", "16": "16-mixed"},
    **{name: name for name in ("32-true", "64-true", "bf16-mixed", "bf16-true", "16-mixed", "16-true")},
}


def require_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and value <= 0:
            raise ViolinidError(f"{name} is {value}, but must be above 0.")


@dataclass
class DataSettings:
    name: str
    kind: str
    path: str | None
    pattern: str | None = None
    references: str | None = None  # Other performances of the same music: a folder or a manifest, with no labels.
    label: str = "performer"
    keep: str = "violin"
    tracker: str = "comb"
    notes_format: str = "auto"
    album_from_tags: bool = False
    cache: bool = True
    shortest_seconds: float | None = None
    fusion_pretrained: str = "jamendo"


@dataclass
class SplitSettings:
    by: str | None
    folds: str


@dataclass
class EvaluateSettings:
    by: str

    def __post_init__(self) -> None:
        require_choice("evaluate.by", self.by, ("recording", "group"))


@dataclass
class Recipe:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    sgd_from: list[int]
    sgd_rates: list[float]
    patience: int | None
    monitor: str
    vote: str
    crops_per_track: int | None
    balance: bool
    cosine: bool = False
    tune: str = "all"
    head_epochs: int = 1
    head_learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        require_choice("training.monitor", self.monitor, ("loss", "f1"))
        require_choice("training.vote", self.vote, ("mean", "majority"))
        require_positive(epochs=self.epochs, head_epochs=self.head_epochs, patience=self.patience)
        require_positive(learning_rate=self.learning_rate, crops_per_track=self.crops_per_track)
        if self.batch_size < 2:
            raise ViolinidError("training.batch_size must be 2 or more: batch norm needs two clips.")
        if len(self.sgd_from) != len(self.sgd_rates) or self.sgd_from != sorted(self.sgd_from):
            raise ViolinidError("training.sgd_from must rise, with one entry for each of training.sgd_rates.")
        if not self.tune.isdigit():
            require_choice("training.tune", self.tune, ("all", "head", "head_then_all", "a number of stages to freeze"))


@dataclass
class Machine:
    accelerator: str
    devices: int
    num_nodes: int
    precision: str
    workers: int | None
    compile: bool

    def __post_init__(self) -> None:
        require_choice("trainer.precision", self.precision, ("auto", "bf16", "float32"))
        require_positive(devices=self.devices, num_nodes=self.num_nodes)


@dataclass
class Settings:
    model: dict[str, Any]
    data: DataSettings
    split: SplitSettings
    training: Recipe
    trainer: Machine
    augment: dict[str, float]
    seed: int
    resume: str | None
    checkpoints: str


@dataclass
class FinetuneSettings(Settings):
    pretrained: str
    evaluate: EvaluateSettings
    refit: bool
