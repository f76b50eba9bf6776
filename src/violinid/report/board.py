"""A run's hyper-parameters, scores and confusion matrix in TensorBoard."""

from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from violinid.report.page import drawing
from violinid.report.sweep import final_scores, hyperparameters


def write_board(folder: Path, results: dict[str, Any]) -> None:
    """Write them as one event file in ``folder``."""
    with SummaryWriter(str(folder)) as writer:
        writer.add_hparams(hyperparameters(results), final_scores(results), run_name=".")
        if "confusion" in results:
            classes = results["classes"]
            with drawing(*[min(3 + 0.25 * len(classes), 16)] * 2) as figure:
                axes = figure.subplots()
                axes.imshow(results["confusion"], cmap="Blues")
                axes.set_xticks(range(len(classes)), classes, rotation=90)
                axes.set_yticks(range(len(classes)), classes)
                axes.set(xlabel="predicted", ylabel="true")
                writer.add_figure("test/confusion", figure, close=False)
