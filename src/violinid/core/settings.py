"""The settings of a run, with their meanings and defaults. conf/ holds only what a model or data set changes."""

from dataclasses import dataclass, field
from typing import Any

from violinid.core.errors import ViolinidError, require_choice

# Each name of a precision, and Lightning's for it.
PRECISIONS = {
    "auto": None,
    **{"float32": "32-true", "32": "32-true", "64": "64-true", "bf16": "bf16-mixed", "16": "16-mixed"},
    **{name: name for name in ("32-true", "64-true", "bf16-mixed", "bf16-true", "16-mixed", "16-true")},
}
FULL_PRECISIONS = ("32-true", "64-true")
UNLIMITED = -1  # Of epochs, as in Lightning.
EFFECTS = ("room", "eq", "noise", "gain", "codec", "accompaniment", "tempo")


def require_positive(**settings: float | None) -> None:
    """Raise ViolinidError for a setting that is neither None nor above 0."""
    for name, value in settings.items():
        if value is not None and value <= 0:
            raise ViolinidError(f"{name} is {value}, but must be above 0.")


@dataclass
class DataSettings:
    """`data`: what to read, and how its audio is prepared."""

    name: str = "manifest"
    kind: str = "target"  # The user's recordings; or a source set of tags or artists.
    path: str | None = None  # A manifest or a folder; by default $VIOLINID_DATA/<name>, else data/<name>.
    pattern: str | None = None  # A folder's layout; by default {performer}/{session}/… or {performer}/*.
    references: str | None = None  # Other performances of the same music: a folder or a manifest, with no labels.
    label: str = "performer"  # The column to predict.
    keep: str = "violin"  # What counts as playing: violin, sound (all but silence) or all.
    tracker: str = "comb"  # Or melodia, which needs Essentia.
    separate: bool | None = None  # Take the violin out of an accompaniment; by default where keep is violin.
    notes_format: str = "auto"  # Or instants, regions or audacity.
    album_from_tags: bool = False
    cache: bool = True  # For a source set: false crops straight from the files.
    shortest_seconds: float | None = None  # A source set's shorter files are skipped; by default a clip's length.
    without: list[Any] = field(default_factory=list)  # Of data=etudes: players to leave out, or their books.
    fusion_pretrained: str = "jamendo"  # The weights of fusion's embedding view, unless `pretrained` is given.


@dataclass
class SplitSettings:
    """`split`: what is held out."""

    by: str | None = None  # A column, recording or clip. By default the first possible of session, album, piece, …
    folds: str = "auto"  # 1 holds out about a fifth of the groups; a number; or all. auto tests all of a small set.


@dataclass
class EvaluateSettings:
    """`evaluate`: what one decision is made over."""

    by: str = "recording"  # Or group: all of a performer's takes in a test group.

    def __post_init__(self) -> None:
        require_choice("evaluate.by", self.by, ("recording", "group"))


@dataclass
class RemixSettings:
    """`remix`: training copies of each take with an accompaniment, often in a hall."""

    copies: int | None = None  # Of each take; by default 1 if a folder is given below, and else none.
    accompaniments: str | None = None  # A folder of recordings without a solo violin; by default synthetic music.
    rooms: str | None = None  # A folder of impulse responses; by default synthetic halls.

    def __post_init__(self) -> None:
        if self.copies is not None and self.copies < bool(self.accompaniments or self.rooms):
            raise ViolinidError("remix.copies must be 0 or more, and 1 or more with accompaniments or rooms.")


@dataclass
class Recipe:
    """`training`: how a network learns. These defaults are for fine-tuning; conf/recipe/ has those of pretraining."""

    tune: str = "head_then_all"  # all, head, head_then_all, or the number of stages to freeze.
    head_epochs: int = 40
    head_learning_rate: float = 3e-3
    epochs: int = 4
    learning_rate: float = 1e-4
    cosine: bool = True  # In each phase, the rate falls to 0 along a cosine.
    patience: int | None = None  # Stop after this many validations without a better score.
    batch_size: int = 16
    optimizer: str = "Adam"  # A class of torch.optim, or the import path of another.
    optimizer_arguments: dict[str, Any] = field(default_factory=dict)  # Beside lr and weight_decay.
    weight_decay: float = 1e-4
    sgd_from: list[int] = field(default_factory=list)  # Epochs at which Nesterov SGD restarts from the best weights…
    sgd_rates: list[float] = field(default_factory=list)  # …at these rates.
    monitor: str = "loss"  # Or f1, by clip: what chooses the best epoch.
    vote: str = "mean"  # Or majority: how a recording's clips are pooled.
    crops_per_track: int | None = None  # In each epoch; by default as many as cover the track.
    balance: bool = True  # Weight the loss so that every class counts alike.
    objective: dict[str, Any] = field(default_factory=dict)  # A `_target_` and its arguments; else cross-entropy.

    def __post_init__(self) -> None:
        require_choice("training.monitor", self.monitor, ("loss", "f1"))
        require_choice("training.vote", self.vote, ("mean", "majority"))
        require_positive(
            **{name: count for name in ("epochs", "head_epochs") if (count := getattr(self, name)) != UNLIMITED}
        )
        require_positive(learning_rate=self.learning_rate, crops_per_track=self.crops_per_track, patience=self.patience)
        if self.batch_size < 2:
            raise ViolinidError("training.batch_size must be 2 or more: batch norm needs two clips.")
        if len(self.sgd_from) != len(self.sgd_rates) or self.sgd_from != sorted(self.sgd_from):
            raise ViolinidError("training.sgd_from must rise, with one entry for each of training.sgd_rates.")
        if not str(self.tune).isdigit():
            require_choice("training.tune", self.tune, ("all", "head", "head_then_all", "a number of stages to freeze"))


@dataclass
class TrainerSettings:
    """`trainer`: where networks run. Any other name under `trainer` is an argument of Lightning's Trainer."""

    accelerator: str = "auto"  # auto, cpu, cuda, mps, or one card such as cuda:1.
    devices: Any = 1  # On each machine: a number, a list of cards or auto. Each takes a whole batch.
    num_nodes: int = 1
    precision: str = "auto"  # bf16 where the hardware has it, else float32; or one of Lightning's names.
    workers: int | None = None  # Loader processes; by default sized to the machine.
    compile: bool = False  # torch.compile.
    fast_kernels: bool = True  # False runs torch's own layers in their written order.
    arguments: dict[str, Any] = field(default_factory=dict)  # Where those other names are gathered.

    def __post_init__(self) -> None:
        require_choice("trainer.precision", str(self.precision), PRECISIONS)
        require_positive(num_nodes=self.num_nodes)


@dataclass
class Settings:
    """Of `violinid train`."""

    model: dict[str, Any] = field(default_factory=dict)  # From conf/model/.
    data: DataSettings = field(default_factory=DataSettings)
    split: SplitSettings = field(default_factory=SplitSettings)
    training: Recipe = field(default_factory=Recipe)
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    callbacks: dict[str, Any] = field(default_factory=dict)  # From conf/callbacks/.
    logger: dict[str, Any] = field(default_factory=dict)  # From conf/logger/.
    # The probability that a network's training clip gets each effect.
    augment: dict[str, float] = field(default_factory=lambda: dict.fromkeys(EFFECTS, 0.0))
    seed: int = 0
    resume: str | None = None  # A run folder to carry on with.
    checkpoints: str = "checkpoints"  # Where train.py leaves its result, and where pretrained=local/<data> looks.
    code: list[str] = field(default_factory=list)  # Python files that define the user's backbones, views or methods.


@dataclass
class FinetuneSettings(Settings):
    """Of `violinid finetune`."""

    pretrained: str = "${model.pretrained}"  # none, mtat, msd, jamendo, etudes, local/<data>, a file or a Hub name.
    evaluate: EvaluateSettings = field(default_factory=EvaluateSettings)
    remix: RemixSettings = field(default_factory=RemixSettings)
    refit: bool = True  # After scoring, fit the saved model on everything.
