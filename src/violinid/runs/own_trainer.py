"""A run's network and data, for a Trainer that the user builds."""

from collections.abc import Collection
from dataclasses import dataclass, field

import torch

from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute
from violinid.core.settings import FinetuneSettings
from violinid.inference.model import Model
from violinid.methods.transfer import phases, trained_identifier
from violinid.networks.network import Network
from violinid.runs.common import compute_for, data_path
from violinid.runs.pretrained import starting_network
from violinid.runs.training_data import TrainingData, read_training_data
from violinid.training.datamodule import ClipDataModule
from violinid.training.fitting import lightning_modules
from violinid.training.module import NetworkModule

# What a run does round the module. Here the user's Trainer does it.
FOR_A_RUN = (
    "callbacks", "logger", "evaluate", "refit", "resume",
    "training.epochs", "training.patience", "training.sgd_", "training.head_",
)  # fmt: skip
FOR_THE_MODULES = ("trainer.workers", "trainer.compile", "trainer.fast_kernels")


@dataclass(frozen=True)
class Setup:
    """Pass ``module`` and ``data`` to a Trainer's ``fit`` and ``test``, and then call ``model``."""

    module: NetworkModule
    data: ClipDataModule
    _training_data: TrainingData = field(repr=False)
    _compute: Compute = field(repr=False)

    def model(self) -> Model:
        """The module's weights as they are now, ready to identify and to save. Its probabilities are not calibrated."""
        network, data = Network.from_state(self.module.network.state()), self._training_data
        identifier = trained_identifier(network, data.sides["train"], self.module.recipe.vote, self._compute)
        return Model(identifier, data.preparation, about={"model": network.name, "new_session_tested": False})


def prepare(settings: FinetuneSettings, given: Collection[str]) -> Setup:
    """One split of the recordings, and the starting network with a new head for them."""
    for key in given:
        if key.startswith(FOR_A_RUN) or (key.startswith("trainer") and key not in FOR_THE_MODULES):
            raise ViolinidError(f"{key} would do nothing here: your own Trainer decides that. Leave it out.")
        if key.startswith("remix"):
            raise ViolinidError(f"{key} is for `finetune`. With your own Trainer, use augment.accompaniment.")
    if settings.model["method"] != "network" or settings.data.kind != "target":
        raise ViolinidError("Your own Trainer needs a network and recordings of performers, such as model='musicnn'.")
    if "training.tune" in given and settings.training.tune == "head_then_all":
        raise ViolinidError("One module is one phase. Choose training.tune: all, head or a number of stages.")
    network, source = starting_network(settings.model["name"], settings.model["network"], settings)
    network.check()
    depth, recipe = list(phases(network, settings.training, source is not None).values())[-1]
    compute = compute_for(settings)
    data = read_training_data(settings, data_path(settings.data), network.backbone, compute, network.lineage)
    torch.manual_seed(settings.seed)
    network.swap_head(data.task)
    network.lineage |= data.lineage
    return Setup(*lightning_modules(network, settings, recipe, depth, **data.sides), data, compute)
