"""Lightning's checkpoints as our own files: whole or absent, checked, and read without running code."""

from os import PathLike
from pathlib import Path
from typing import Any

from pytorch_lightning.plugins import TorchCheckpointIO

from violinid.core.tensor_files import load_tensors, save_tensors


def _moved(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {_moved(key, old, new): _moved(each, old, new) for key, each in value.items()}
    return new + value.removeprefix(old) if isinstance(value, str) and value.startswith(old) else value


class SafeCheckpointIO(TorchCheckpointIO):
    """Also lets a run folder move: a ModelCheckpoint forgets its best score if its folder has changed."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | PathLike[str], storage_options: Any = None
    ) -> None:
        save_tensors(Path(path), checkpoint)

    def load_checkpoint(self, path: str | PathLike[str], *others: Any, **more: Any) -> dict[str, Any]:
        checkpoint = load_tensors(Path(path))
        for name, state in checkpoint.get("callbacks", {}).items():
            if state.get("dirpath"):
                checkpoint["callbacks"][name] = _moved(state, state["dirpath"], str(Path(path).resolve().parent))
        return checkpoint
