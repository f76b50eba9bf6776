"""A setting that the user gave either acts or is refused."""

from collections.abc import Collection, Iterator
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.core.settings import FinetuneSettings, Settings

Unused = Iterator[tuple[tuple[str, ...], str]]  # Settings or groups of them, and why they would do nothing.
INFERENCE = ("trainer.accelerator", "trainer.precision", "trainer.fast_kernels")
HEAD = ("training.head_epochs", "training.head_learning_rate")


def _in_data(settings: Settings) -> Unused:
    data = settings.data
    if data.kind == "target":
        yield ("data.cache", "data.shortest_seconds"), f"data={data.name} is no source set"
        if data.path and Path(data.path).expanduser().is_file():
            yield ("data.pattern",), "a manifest names its own columns"
    else:
        columns = ("pattern", "label", "keep", "tracker", "separate", "notes_format", "album_from_tags")
        yield ("split", *(f"data.{name}" for name in columns)), f"data={data.name} is used as it was published"
    if data.name != "etudes":
        yield ("data.without",), "it chooses among the players of data=etudes"
    if data.kind == "tags":
        yield ("training.balance", "training.vote"), f"data={data.name} has tags, and no single class"
        if settings.training.monitor == "f1":
            yield ("training.monitor",), f"data={data.name} has tags, which have no F1"


def _in_network(settings: Settings) -> Unused:
    recipe = settings.training
    if settings.model["name"] == "contour":
        yield ("augment",), "those effects are for sound, and training.objective changes the pitch curves"
        yield ("data.cache",), "pitch curves are always cached"
    if not isinstance(settings, FinetuneSettings):
        yield ("training.tune", *HEAD), "pretraining trains every layer"
        yield ("data.references",), "pretraining compares no takes"
        return
    yield ("trainer.limit_test_batches",), "fine-tuning scores whole recordings"
    if recipe.tune == "head":
        yield ("training.epochs", "training.learning_rate"), f"training.tune=head goes by {' and '.join(HEAD)}"
    elif recipe.tune != "head_then_all" or settings.pretrained == "none":
        yield HEAD, "this run has no phase for the head alone"


def _in_other_method(settings: FinetuneSettings, given: Collection[str]) -> Unused:
    model = settings.model
    name = f"model={model['name']}"
    hint = ". Its own augmentation is model.copies" * ("copies" in model)
    yield ("augment",), f"{name} trains no network{hint}"
    several = settings.trainer.devices != 1  # As trainer=ddp makes it.
    loop = ["trainer"] * several + [key for key in given if key.startswith("trainer.") and key not in INFERENCE]
    yield ("training", "callbacks", *loop), f"{name} trains no network"
    if model["method"] in ("statistical", "baseline"):
        yield INFERENCE, f"{name} runs no network"
    if model["method"] != "views":
        yield ("remix",), f"{name} makes no training copies"
    if settings.pretrained == "none":
        yield (
            ("model.backbone", *["model.views.embedding"] * bool(model.get("views", {}).get("embedding"))),
            "pretrained=none leaves the embedding view out",
        )
    if not model.get("views", {}).get("contour"):
        yield ("model.contour",), "the contour view is left out"
    if model.get("classifier") == "svm":
        yield ("model.k",), "an SVM has no neighbours"


def refuse_unused(settings: Settings, given: Collection[str]) -> None:
    """Raise ViolinidError if one of the ``given`` dotted keys would change nothing in this run."""
    rules = list(_in_data(settings))
    if settings.model["method"] == "network":
        rules += _in_network(settings)
    elif isinstance(settings, FinetuneSettings):
        rules += _in_other_method(settings, given)
    for names, reason in rules:
        for key in given:
            if any(key == name or key.startswith(f"{name}.") for name in names):
                raise ViolinidError(f"{key} would do nothing here: {reason}. Leave it out.")
