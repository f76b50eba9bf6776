"""`violinid embed`."""

import io
from argparse import Namespace
from pathlib import Path

import numpy as np

from violinid.cli.answers import answers, exit_status, model_from
from violinid.cli.paths import expand, model_files
from violinid.cli.terminal import complain
from violinid.core import own_files
from violinid.core.errors import ViolinidError
from violinid.core.files import write_bytes, write_csv
from violinid.core.overwrite import check_output, signature, signed
from violinid.inference.answers import NO_VIOLIN, Identification


def _is_our_archive(path: Path) -> bool:
    with np.load(path) as archive:
        if archive.files != ["paths", "embeddings"]:
            return False
        vectors = archive["embeddings"]
    return vectors.dtype == np.float32 and np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-2)


RECOGNISERS = {".npz": _is_our_archive, ".npy": signed("embed"), ".csv": own_files.table(r"path,e0(,e\d+)*")}


def embed(options: Namespace) -> int:
    """Write an embedding of each take."""
    suffix = options.out.suffix.lower()
    if suffix not in RECOGNISERS:
        raise ViolinidError(f"--out {options.out}: choose a name that ends in .npz, .npy or .csv.")
    paths = expand(options.paths)
    check_output(options.out, RECOGNISERS[suffix], [*paths, *model_files(options.model)], options.force)
    model = model_from(options)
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
            content.write(signature("embed").encode())  # The format has no room for a mark but after the array.
        else:
            np.savez(content, paths=np.array(list(vectors)), embeddings=matrix)
        if content.tell():
            write_bytes(options.out, content.getvalue())
        print(f"Wrote {len(matrix)} embeddings of {matrix.shape[1]} values to {options.out}")
    return exit_status(failed, len(paths))
