"""The Million Song Dataset's Last.fm tags, with Lee's split (which Won uses) or Choi's."""

from pathlib import Path

import numpy as np

from violinid.core.errors import ViolinidError
from violinid.core.files import read_text
from violinid.core.tags import TAGS
from violinid.core.task import Task
from violinid.data.sources.corpus import SIDES, Corpus, Files, Part, part
from violinid.data.sources.pickles import read_pickle

TRAINING_TRACKS = 201_680  # Lee's training list goes on into the validation tracks.
WHAT_TO_BRING = (
    "MSD has no public audio. Bring your lab's 7digital previews, "
    "named by track id (A/A/D/TRAADIN128F931D672.mp3) or by "
    "7digital id (8/9/8947470.clip.mp3). Beside them put MSD_split/ from github.com/jongpillee/music_dataset_split: "
    "filtered_list_train.cP, filtered_list_test.cP, msd_id_to_tag_vector.cP and, for 7digital names, "
    "MSD_id_to_7D_id.pkl. "
    "The lists of github.com/keunwoochoi/MSD_split_for_tagging also work."
)


def _chois(files: Files, side: str) -> tuple[list[str], list[str], np.ndarray]:
    """Track ids, 7digital ids and tags."""
    if not (tags := files.optional(f"{side}_y.npy")):
        return [], [], np.empty((0, 50), bool)
    tracks, digital = (
        read_text(files.required(f"{side}_x_{kind}_id.txt", WHAT_TO_BRING), "an MSD list", 100).split()
        for kind in ("msd", "7d")
    )
    targets = np.load(tags)
    if not len(tracks) == len(digital) == len(targets):
        raise ViolinidError(f"The {side} lists beside {tags} differ in length. Get them again.")
    return tracks, digital, targets


def read(root: Path, seed: int) -> Corpus:
    """The set as it lies at any depth below ``root``. Raises ViolinidError if its lists are missing."""
    if not root.is_dir():
        raise ViolinidError(f"{root} does not exist. {WHAT_TO_BRING}")
    files = Files(root, depth=1)
    lists: dict[str, list[str]] = {}
    digital_ids: dict[str, str] = {}
    tags: dict[str, np.ndarray] = {}
    for side in SIDES:
        lists[side], digital, targets = _chois(files, side)
        digital_ids |= dict(zip(lists[side], digital, strict=True))
        tags |= dict(zip(lists[side], targets, strict=True))
    if path := files.optional("filtered_list_train.cP"):
        both = read_pickle(path)
        lists |= {"train": both[:TRAINING_TRACKS], "valid": both[TRAINING_TRACKS:]}
    if path := files.optional("filtered_list_test.cP"):
        lists["test"] = read_pickle(path)
    if path := files.optional("msd_id_to_tag_vector.cP"):
        tags |= {track: np.ravel(vector) > 0 for track, vector in read_pickle(path).items()}
    if path := files.optional("MSD_id_to_7D_id.pkl"):
        digital_ids |= read_pickle(path)
    if not any(lists.values()) or any(track not in tags for tracks in lists.values() for track in tracks):
        raise ViolinidError(f"{root} lacks MSD's split or its tags. {WHAT_TO_BRING}")

    def side_of(tracks: list[str]) -> Part:
        paths = [files.audio(track) or files.audio(str(digital_ids.get(track))) for track in tracks]
        return part(paths, [tags[track] for track in tracks])

    return Corpus(
        Task(list(TAGS["msd"]), multi_label=True), {side: side_of(lists[side]) for side in SIDES}, "published"
    )
