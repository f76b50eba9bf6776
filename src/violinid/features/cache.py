"""What is extracted from each take, decoded once and memory-mapped from disk."""

import hashlib
import json
import logging
import math
import os
import shutil
import time
import uuid
import zlib
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock

from violinid.analysis.section import AS_RECORDED, Preparation, sections
from violinid.audio.decode import probe
from violinid.core.errors import ViolinidError, listing
from violinid.core.files import cache_home, require_space
from violinid.core.forked import left_after_forks
from violinid.core.parallel import progress, threaded
from violinid.core.protocols import Features
from violinid.core.take import Take
from violinid.features.extractor import Extractor, applicable, distinct
from violinid.features.waveform import Wave

log = logging.getLogger(__name__)
VERSION = 4  # Raise it whenever an extractor's output changes.
SPARE_BYTES = 200 * 10**6
ABANDONED_SECONDS = 24 * 3600
CHECKED_AT_ONCE = 16
FEWEST_MAPPED = 50_000  # Values. Smaller arrays are quicker to read than to map.

Index = dict[str, tuple[str, list[int], int]]  # Each array's type, shape and checksum.


def _sealed(name: str, dtype: str, shape: list[int], checksum: int) -> int:
    """The checksum of an array's bytes, carried on over what the index says of it."""
    return zlib.crc32(repr((name, dtype, shape)).encode(), checksum)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


class Entry(Mapping[str, np.ndarray]):
    """One extractor's arrays for one take. Each is opened when asked for, so no file stays open."""

    __slots__ = ("_index", "folder")

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._index: Index | None = None

    def _read_index(self) -> Index:
        return json.loads(Path(self.folder, "index.json").read_bytes())

    @property
    def index(self) -> Index:
        self._index = self._index or self._read_index()
        return self._index

    def __getitem__(self, name: str) -> np.ndarray:
        dtype, shape, _ = self.index[name]
        with Path(self.folder, name).open("rb", buffering=0) as file:
            if math.prod(shape) < FEWEST_MAPPED:
                return np.frombuffer(bytearray(file.read()), dtype).reshape(shape)
            return np.asarray(np.memmap(file, dtype, "c", shape=tuple(shape)))

    def __contains__(self, name: object) -> bool:
        return name in self.index

    def __iter__(self) -> Iterator[str]:
        return iter(self.index)

    def __len__(self) -> int:
        return len(self.index)

    def is_whole(self) -> bool:
        """Whether every byte is as it was written. It reads them all: damage need not show in a size or a date."""
        try:
            index = self._read_index()
            return {*index, "index.json"} == {path.name for path in Path(self.folder).iterdir()} and all(
                _sealed(name, dtype, shape, _checksum(Path(self.folder, name))) == checksum
                for name, (dtype, shape, checksum) in index.items()
            )
        except (OSError, ValueError, TypeError, AttributeError):
            return False


def _whole(entries: Sequence[Entry]) -> set[str]:
    """The folders of those entries that are there and undamaged."""
    if not (present := [entry for entry in entries if os.path.isdir(entry.folder)]):  # noqa: PTH112
        return set()
    batches = [present[at : at + CHECKED_AT_ONCE] for at in range(0, len(present), CHECKED_AT_ONCE)]
    checked = threaded(lambda batch: [entry.folder for entry in batch if entry.is_whole()], batches)
    whole = list(chain.from_iterable(progress(checked, "Checking the cache", total=len(batches))))
    if damaged := len(present) - len(whole):
        log.info("Rebuilding %d damaged %s of the cache.", damaged, "entry" if damaged == 1 else "entries")
    return set(whole)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


class FeatureCache:
    """The features of takes under one preparation. An entry that is missing, stale or damaged is built anew."""

    def __init__(self, preparation: Preparation) -> None:
        self.preparation = preparation
        self.root = cache_home() / "features"

    def _entries(self, take: Take, extractors: Sequence[Extractor]) -> list[Entry]:
        stats = [file.stat() for file in (take.path, take.notes, take.pitch) if file]
        stamps = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
        keys = [_digest((VERSION, take, stamps, self.preparation, extractor)) for extractor in extractors]
        return [Entry(f"{self.root}/{key[:2]}/{key[2:]}") for key in keys]

    def _write(self, take: Take, jobs: list[tuple[Extractor, Entry]]) -> None:
        """Stream the take through the extractors once. An entry appears by a rename, whole or not at all."""
        with ExitStack() as cleanup:
            drafts = [self.root / "drafts" / uuid.uuid4().hex for _ in jobs]
            indexes: list[Index] = [{} for _ in jobs]
            for draft in drafts:
                draft.mkdir()
                cleanup.callback(shutil.rmtree, draft, ignore_errors=True)
            for section in sections(take, self.preparation):
                for (extractor, _), draft, index in zip(jobs, drafts, indexes, strict=True):
                    for name, array in extractor(section).items():
                        with (draft / name).open("ab") as stream:
                            stream.write(content := np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
                        dtype, (rows, *others), checksum = index.get(name, (array.dtype.str, [0, *array.shape[1:]], 0))
                        index[name] = (dtype, [rows + len(array), *others], zlib.crc32(content, checksum))
            if not indexes[0]:
                raise ViolinidError(f"{take} holds no audio. Export it again, or leave it out.")
            for (_, entry), draft, index in zip(jobs, drafts, indexes, strict=True):
                sealed = {name: (*about[:2], _sealed(name, *about)) for name, about in index.items()}
                (draft / "index.json").write_text(json.dumps(sealed))
                self._publish(draft, entry)

    def _publish(self, draft: Path, entry: Entry) -> None:
        Path(entry.folder).parent.mkdir(exist_ok=True)
        try:
            draft.rename(entry.folder)
        except OSError:  # A damaged entry is in the way, or another run was first.
            with FileLock(self.root / "publish.lock"):
                if not entry.is_whole():
                    shutil.rmtree(entry.folder, ignore_errors=True)
                    draft.rename(entry.folder)

    def _build(self, work: dict[Take, list[tuple[Extractor, Entry]]]) -> dict[Take, str]:
        def size(take: Take) -> float:
            if not take.path:
                return 0  # Little is kept of a pitch curve.
            try:
                seconds = min(probe(take.path).rough_seconds, take.end) - take.start
            except ViolinidError:
                return 0  # Writing it will say why.
            return seconds * sum(extractor.bytes_a_second for extractor, _ in work[take])

        def write(take: Take) -> str | None:
            try:
                if jobs := [(extractor, entry) for extractor, entry in work[take] if not entry.is_whole()]:
                    self._write(take, jobs)
            except ViolinidError as error:
                return str(error)
            return None

        (self.root / "drafts").mkdir(parents=True, exist_ok=True)
        # Ranks of one run ask for the same work: the first builds it, and the others find it done.
        with FileLock(self.root / f"{_digest(next(reversed(work)))[:2]}.lock"):
            for draft in (self.root / "drafts").iterdir():
                with suppress(FileNotFoundError):
                    if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                        shutil.rmtree(draft, ignore_errors=True)
            work = {take: jobs for take, jobs in work.items() if not all(entry.is_whole() for _, entry in jobs)}
            if work:
                require_space(
                    self.root,
                    sum(progress(map(size, work), "Measuring", total=len(work))) + SPARE_BYTES,
                    "With room to spare, the cache",
                    "Free some space, run `violinid cache --clear`, set VIOLINID_CACHE to a larger disk or, "
                    "for a source set, use data.cache=false.",
                )
            left = list(work)
            # Decoding goes packet by packet, so where it is all the work, threads mostly wait for each other.
            if self.preparation == AS_RECORDED and all(
                type(each) is Wave for jobs in work.values() for each, _ in jobs
            ):
                left = left_after_forks(lambda take: not write(take), left, "Reading audio")
            outcomes = progress(threaded(write, left), "Reading audio", total=len(left))
            return {take: problem for take, problem in zip(left, outcomes, strict=True) if problem}

    def survey(
        self, takes: Sequence[Take], extractors: Sequence[Extractor]
    ) -> tuple[dict[Take, Features], dict[Take, str]]:
        """The features of each take, and the reason for each that could not be read. Takes without audio have none."""
        extractors = distinct(extractors)
        try:
            usable = {take: applicable(extractors, take) if take.has_pitch else [] for take in takes}
            entries = {take: self._entries(take, own) if own else [] for take, own in usable.items()}
            whole = _whole([entry for own in entries.values() for entry in own])
            work = {
                take: jobs
                for take, own in entries.items()
                if (jobs := [job for job in zip(usable[take], own, strict=True) if job[1].folder not in whole])
            }
            problems = self._build(work) if work else {}
        except OSError as error:
            raise ViolinidError(
                f"Cannot build the cache in {self.root}: {error}. Free some space, or set VIOLINID_CACHE."
            ) from error
        features: dict[Take, Features] = {take: ChainMap(*own) for take, own in entries.items() if take not in problems}  # type: ignore[arg-type]
        return features, problems

    def get(self, takes: Sequence[Take], extractors: Sequence[Extractor]) -> dict[Take, Features]:
        """The features of each take. Raises ViolinidError, listing them, if some cannot be read."""
        features, problems = self.survey(takes, extractors)
        if problems:
            raise ViolinidError(f"Some recordings cannot be used:{listing(problems.values())}")
        return features
