"""`violinid separate`."""

import os
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from violinid.analysis.annotations import read_regions
from violinid.analysis.section import Preparation, Section, sections
from violinid.audio.decode import probe
from violinid.cli.paths import expand
from violinid.cli.terminal import complain
from violinid.core.errors import ViolinidError
from violinid.core.files import replacing, require_space
from violinid.core.hardware import Compute, pick_device
from violinid.core.overwrite import check_output, signature, signed
from violinid.core.parallel import progress, threaded
from violinid.core.take import Take, is_curve

STEMS = ("violin", "rest")
LARGEST_WAV = 4 * 10**9  # Bytes. RF64 goes beyond, but fewer programs read it.


def _outputs(paths: list[Path], folder: Path) -> dict[Path, list[Path]]:
    """Each take's two files. Takes whose names differ only in their suffix keep it."""
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    places = {path: folder / path.absolute().relative_to(root) for path in paths}
    stems = [str(place.with_suffix("")).casefold() for place in places.values()]
    return {
        path: [place.with_name(f"{place.stem if stems.count(stem) == 1 else place.name}.{name}.wav") for name in STEMS]
        for (path, place), stem in zip(places.items(), stems, strict=True)
    }


def _parts(section: Section) -> tuple[tuple[np.ndarray, np.ndarray], float]:
    return section.stems(), float(np.diff(section.kept).sum())


def _write(path: Path, regions: Path | None, outputs: list[Path], preparation: Preparation) -> float:
    """Stream the stems to their files, as floats so that nothing clips. Returns the seconds of playing."""
    if is_curve(path):
        raise ViolinidError(f"{path} is a pitch curve, and has no sound to separate. Give the recording.")
    info, take = probe(path), Take(path, regions=read_regions(regions, path) if regions else None)
    size, playing = 4 * info.seconds * info.rate, 0.0
    with ExitStack() as stack:
        streams = [stack.enter_context(replacing(output)) for output in outputs]
        require_space(outputs[0].parent, 2 * size, f"Separating {path}", "Free some space, or choose another --out.")
        form = "WAV" if size < LARGEST_WAV else "RF64"
        files = [
            stack.enter_context(soundfile.SoundFile(each, "w", info.rate, 1, "FLOAT", format=form)) for each in streams
        ]
        for file in files:
            file.comment = signature("separate")
        for stems, seconds in threaded(_parts, sections(take, preparation)):
            playing += seconds
            for file, samples in zip(files, stems, strict=True):
                file.write(samples)
        if not playing:
            raise ViolinidError(f"{path}: no violin playing was found. If there is some, mark it with --regions.")
    return playing


def separate(options: Namespace) -> int:
    """Write each take's violin, and the rest of it, as two WAV files."""
    paths = expand(options.paths)
    if options.regions and len(paths) > 1:
        raise ViolinidError("--regions describes one take. Give one audio file with it.")
    outputs = _outputs(paths, options.out)
    for pair in outputs.values():
        for output in pair:
            check_output(output, signed("separate"), [*paths, options.regions], options.force)
    status, preparation = 0, Preparation(device=Compute(pick_device(options.device)).analysis_device)
    for path, pair in progress(outputs.items(), "Separating"):
        try:
            seconds = _write(path, options.regions, pair, preparation)
            print(f"{path}: {seconds:.1f} s of violin in {pair[0]}; the rest in {pair[1]}")
        except ViolinidError as error:
            complain(error)
            status = 1
    return status
