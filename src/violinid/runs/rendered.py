"""Render the training material, and train the violin detector and the separator on it.

python -m violinid.runs.rendered data/etudes --out runs/rendered
"""

import argparse
import shutil
import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch

from violinid.allocator import keep_pages
from violinid.analysis import shipped
from violinid.analysis.curves import read_curve
from violinid.core.errors import ViolinidError
from violinid.core.files import replacing
from violinid.core.parallel import progress
from violinid.core.tensor_files import save_tensors
from violinid.data.rendering.samplers import SOUNDFONTS
from violinid.data.rendering.scenes import CONCERT, DUETS, EVEN
from violinid.data.rendering.stems import Stems, render_stems
from violinid.training import rendered

VIOLINS = 900
# For each file of weights: what mixes its examples and what fits it, the programme, the scenes, the steps and the seed.
RECIPES = {
    "detector_even": (rendered.detector_examples, rendered.train_detector, EVEN, 10_000, 5_000, 1),
    "detector_concert": (rendered.detector_examples, rendered.train_detector, CONCERT, 10_000, 5_000, 1),
    "detector_recital": (rendered.recital_examples, rendered.train_detector, EVEN, 3_000, 1_000, 3),
    "separator": (rendered.separator_examples, rendered.train_separator, DUETS, 2_400, 3_500, 2),
}
PACKAGES = "fluidsynth espeak-ng musescore-general-soundfont fluid-soundfont-gm timgm6mb-soundfont"


def _stems(etudes: Path, soundfonts: Path, folder: Path, count: int) -> Stems:
    """Those in ``folder``, rendered first if it lacks any."""
    files = {field.name: folder / f"{field.name}.npy" for field in fields(Stems)}
    if not all(path.exists() for path in files.values()):
        tables = sorted(etudes.rglob("*.RESYN.csv"))
        if not tables:
            raise ViolinidError(f"{etudes} holds no pitch curves of Violin Etudes. Run `violinid download etudes`.")
        missing = [tool for tool in ("fluidsynth", "espeak-ng") if not shutil.which(tool)]
        if missing := missing + [str(soundfonts / name) for name in SOUNDFONTS if not (soundfonts / name).exists()]:
            raise ViolinidError(f"Rendering needs {', '.join(missing)}. On Debian: apt install {PACKAGES}")
        curves = [read_curve(path) for path in progress(tables, "Reading curves")]
        for name, stems in vars(render_stems(curves, soundfonts, count, np.random.default_rng(0))).items():
            with replacing(files[name]) as stream:
                np.save(stream, stems)
    return Stems(**{name: np.load(path, mmap_mode="r") for name, path in files.items()})


def main(arguments: Sequence[str] | None = None) -> None:
    """Write the weights of RECIPES, with the stems beside them. Weights that are there already stay."""
    parser = argparse.ArgumentParser("python -m violinid.runs.rendered", description=__doc__.splitlines()[0])
    parser.add_argument("etudes", type=Path, help="a folder that holds Violin Etudes")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the stems (1 GB) and the weights")
    parser.add_argument("--soundfonts", type=Path, default=Path("/usr/share/sounds"), help="holds sf2/ and sf3/")
    parser.add_argument("--scale", type=float, default=1.0, help="times as many stems, scenes and steps")
    options = parser.parse_args(arguments)
    if not options.scale >= 0.005:
        parser.error("--scale must be 0.005 or more")
    keep_pages()
    try:
        count = round(VIOLINS * options.scale)
        stems = _stems(options.etudes, options.soundfonts, options.out / f"stems_{count}", count)
    except ViolinidError as error:
        parser.exit(1, f"{error}\n")
    for name, (examples, train, programme, scenes, steps, seed) in RECIPES.items():
        path = options.out / f"{name}.pt"
        if path.exists():
            print(f"{path} is there already. Remove it to train it again.")
            continue
        torch.manual_seed(seed)
        material = examples(stems, programme, round(scenes * options.scale), np.random.default_rng(seed))
        network = train(*material, round(steps * options.scale))
        del material
        save_tensors(path, network.half().state_dict())
        print(f"{path} is written after {time.process_time():.0f} s of CPU. To use it, copy it to {shipped.FOLDER}.")


if __name__ == "__main__":
    main()
