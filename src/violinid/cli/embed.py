"""`violinid embed`."""

import io
from argparse import Namespace

import numpy as np

from violinid.cli.answers import answers, exit_status, model_from
from violinid.cli.paths import expand
from violinid.cli.terminal import complain
from violinid.core.errors import ViolinidError
from violinid.core.files import write_bytes, write_csv
from violinid.inference.model import NO_VIOLIN, Identification


def embed(options: Namespace) -> int:
    suffix = options.out.suffix.lower()
    if suffix not in (".npz", ".npy", ".csv"):
        raise ViolinidError(f"--out {options.out}: choose a name that ends in .npz, .npy or .csv.")
    model, paths = model_from(options), expand(options.paths)
    vectors, failed = {}, []
    for path, answer in answers(model, paths, [model.audio_input(path) for path in paths]):
        if isinstance(answer, Identification) and answer.embedding is not None:
            vectors[str(path)] = answer.embedding.astype(np.float32)
        else:
            failed.append(path)
            complain(answer if isinstance(answer, ViolinidError) else ViolinidError(f"{path}: {NO_VIOLIN}"))
    if vectors:
        matrix, content = np.array(list(vectors.values())), io.BytesIO()
        if suffix == ".csv":
            write_csv(
                options.out,
                ["path", *(f"e{index}" for index in range(matrix.shape[1]))],
                ([path, *row] for path, row in vectors.items()),
            )
        elif suffix == ".npy":  # It has no names, so a file that failed keeps its row, as NaN.
            np.save(content, np.array([vectors.get(str(path), matrix[0] * np.nan) for path in paths]))
        else:
            np.savez(content, paths=np.array(list(vectors)), embeddings=matrix)
        if content.tell():
            write_bytes(options.out, content.getvalue())
        print(f"Wrote {len(matrix)} embeddings of {matrix.shape[1]} values to {options.out}")
    return exit_status(failed, len(paths))
