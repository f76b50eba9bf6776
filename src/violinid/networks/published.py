"""Where weights are found: the tagging weights of Won, Ferraro, Bogdanov and Serra (2020, MIT), and our own."""

import hashlib
import os
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.core.files import cache_home
from violinid.networks.registry import backbone_class

URL = "https://github.com/minzwon/sota-music-tagging-models/raw/36aa13b7205ff156cf4dcab60fd69957da453151/models"
DATASETS = ("mtat", "msd", "jamendo")
SHIPPED = "etudes"  # What `pretrained` calls the contour weights in the package.
SHIPPED_FILE = Path(__file__).with_name("weights") / "contour.ckpt"
BLOB_HASHES = {
    "jamendo/attention": "45106362fe825f6eaf95a7d7459d15ce7b0313da",
    "jamendo/crnn": "20045ae7f5bf5882c95512f786555a51f5223d96",
    "jamendo/fcn": "d236c42b7757a5d7fd28535ec6a620ed78049901",
    "jamendo/hcnn": "2890f9f118cc4fd906caac57fd2b56abe7a34706",
    "jamendo/musicnn": "61fc3de978b34df788d267ba8a0c2f06d783df9a",
    "jamendo/se": "a4b55509c3af0558c02723322f3aab5122ae8d14",
    "jamendo/short_res": "56478ab59e0891a0ef4188e997db536d35d3407a",
    "msd/attention": "ff2c49e9b88d2abcaa877eda951170ef81a5e904",
    "msd/crnn": "5e4334531c3e630521d329c68a39ab374d61418c",
    "msd/fcn": "10e77ca885b1f0f771274baaf2b1867a72a08083",
    "msd/hcnn": "8b6c53c41ce3fd5c61cd0aa2f5444435972f8e53",
    "msd/musicnn": "f456be06bd7409125daae533a4d966292dbfa1bf",
    "msd/se": "7d5eca8d6a5d47631126042c3d40d7dcf6a9a451",
    "msd/short_res": "2566ed85f37150ac6f3dba4f5a39985b5acbf156",
    "mtat/attention": "c348c8840a1d7b81011674032ee2393332521f19",
    "mtat/crnn": "884e1ffa3b4d005794b225996163d1ef5d64206b",
    "mtat/fcn": "970d99eb564935d36e2f4b71712a250a081229e0",
    "mtat/hcnn": "68960600c842af8256600bfe917bf91582721564",
    "mtat/musicnn": "f535468c253f5d9a6e87c4088d234846d7738cc2",
    "mtat/se": "5f20d799b05a88ebbc2140f75c663283d556e3de",
}


def blob_hash(path: Path) -> str:
    """The name that git gives to the file's content."""
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def published_file(dataset: str, model: str) -> Path:
    """The checked weights file: from $VIOLINID_WEIGHTS if it is there, else downloaded once."""
    key = f"{dataset}/{backbone_class(model).published_as}"
    if key not in BLOB_HASHES:
        raise ViolinidError(
            f"No {dataset} weights were published for {model}. Pretrain with `violinid train model={model} "
            f"data={dataset}` and use pretrained=local/{dataset}, or start from scratch with pretrained=none."
        )
    name = f"{key}/best_model.pth"
    downloaded = cache_home() / "weights" / name
    supplied = Path(os.environ["VIOLINID_WEIGHTS"], name) if os.environ.get("VIOLINID_WEIGHTS") else downloaded
    for path in (supplied, downloaded):
        if path.is_file():
            if blob_hash(path) == BLOB_HASHES[key]:
                return path
            if path != downloaded:  # A bad copy of our own is fetched again.
                raise ViolinidError(
                    f"{path} is not the published file: its hash differs. Replace it with {URL}/{name}."
                )
    from violinid.core.fetch import fetch

    try:
        fetch(f"{URL}/{name}", downloaded, lambda path: blob_hash(path) == BLOB_HASHES[key])
    except ViolinidError as error:
        raise ViolinidError(
            f"{error}\nOffline, get that file elsewhere and put it at {supplied} "
            "(VIOLINID_WEIGHTS chooses the folder), or do without it: pretrained=none."
        ) from error
    return downloaded
