"""Training copies with an accompaniment. They are prepared like any take, so a method learns what separation leaves."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from violinid.audio.decode import probe
from violinid.core.errors import ViolinidError
from violinid.core.files import sha256
from violinid.core.remix import Remix
from violinid.data.folder import audio_files
from violinid.features.cache import FeatureCache
from violinid.features.extractor import Extractor
from violinid.features.overview import Kept
from violinid.methods.base import Context, Examples, TakeFeatures, channel_copy


def _recordings(setting: str, folder: str | None) -> tuple[Path, ...]:
    if folder is None:
        return ()
    path = Path(folder).expanduser()
    if not path.is_dir() or not (files := audio_files(path)):
        raise ViolinidError(f"{setting} is {folder}, which is no folder of audio files. Check the path.")
    for file in files:
        probe(file)  # Fail before the slow part.
    return tuple(files)


@dataclass(frozen=True)
class Remixing:
    """Makes ``copies`` remixed copies of each training take."""

    copies: int
    remix: Remix
    cache: FeatureCache
    seed: int

    @classmethod
    def build(cls, context: Context) -> Self:
        """From the run's ``remix`` settings. A folder of the user's asks for one copy."""
        settings = context.settings.remix
        files = _recordings("remix.accompaniments", settings.accompaniments), _recordings("remix.rooms", settings.rooms)
        digest = hashlib.sha256(repr([list(map(sha256, each)) for each in files]).encode()).hexdigest()
        copies = any(files) if settings.copies is None else settings.copies
        return cls(int(copies), Remix(*files, digest), context.cache, context.settings.seed)

    def of(self, train: Examples, extractors: Sequence[Extractor]) -> tuple[Examples, list[int]]:
        """The copies of the takes that have audio, and the place in ``train`` of each one's original."""
        audible = [number for number, each in enumerate(train.extracted) if each.take.path]
        takes = [
            replace(channel_copy(train.extracted[number], -1 - copy, self.seed), remix=self.remix)
            for copy in range(self.copies)
            for number in audible
        ]
        features, originals = self.cache.get(takes, [Kept(), *extractors]), audible * self.copies
        return Examples([TakeFeatures(take, features[take]) for take in takes], train.labels[originals]), originals
