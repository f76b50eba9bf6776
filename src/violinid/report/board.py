"""A run's hyper-parameters, scores and confusion matrix in TensorBoard."""

from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from violinid.report.page import drawing
from violinid.report.sweep import flat_settings


def write_board(folder: Path, results: dict[str, Any]) -> None:
    settings = flat_settings(
        results["settings"] | {key: results.get(key) for key in ("data", "split", "pretrained", "seed")}
    )
    scores = {
        f"test/{level}_{name}": value
        for level in ("recording", "clip")
        for name, value in results.get(level, {}).items()
        if isinstance(value, float)
    }
    with SummaryWriter(str(folder)) as writer:
        writer.add_hparams(
            {key: value if isinstance(value, int | float) else str(value) for key, value in settings.items()},
            scores,
            run_name=".",
        )
        if "confusion" in results:
            classes = results["classes"]
            with drawing(*[min(3 + 0.25 * len(classes), 16)] * 2) as figure:
                axes = figure.subplots()
                axes.imshow(results["confusion"], cmap="Blues")
                axes.set_xticks(range(len(classes)), classes, rotation=90)
                axes.set_yticks(range(len(classes)), classes)
                axes.set(xlabel="predicted", ylabel="true")
                writer.add_figure("test/confusion", figure, close=False)
