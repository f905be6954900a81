"""What a training script saved, read without running any of its code."""

import threading
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from vitdemo.errors import InputError

SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".ckpt", ".tar")
MAX_DEPTH = 4
_allowing = threading.Lock()  # torch has one list of allowed classes for the whole process


@dataclass(frozen=True)
class WeightsFile:
    # Every tensor under its whole path, as in "state_dict.module.fc.weight".
    tensors: dict[str, Tensor]
    settings: list[tuple[Any, Any]]  # everything else, by its own name alone; the outermost first

    def recorded(self, kind: Any, *names: str) -> Iterator[Any]:
        found = (value for name in names for key, value in self.settings if key == name)
        return (value for value in found if isinstance(value, kind))


def read_weights_file(path: Path) -> WeightsFile:
    try:
        if path.suffix.lower() == ".safetensors":
            with safe_open(path, "pt") as file:
                return _sorted({**(file.metadata() or {}), **load_file(path)})
        stored = _sorted(_unpickled(path))
    except Exception as error:  # unpickling a damaged file can raise nearly anything
        raise InputError(
            f"{path.name} is damaged, or holds code as well as weights. Save the model again with "
            "torch.save(model.state_dict(), path)."
        ) from error
    if not stored.tensors or list(stored.recorded(Mapping, "_modules")):
        raise InputError(
            f"{path.name} holds no state dict. Save model.state_dict(), not the model."
        )
    return stored


class _Record:
    """Stands in for a class that the file names, such as argparse's, and keeps only its data."""

    def __new__(cls, *_: object) -> Any:
        return OrderedDict()


class _Blank:
    """Stands in for NumPy's values, which scripts store as their best score."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def _unpickled(path: Path) -> Any:
    named = []
    if zipfile.is_zipfile(path):
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    stand_ins: list[Any] = [(_Blank if n.startswith("numpy") else _Record, n) for n in named]
    with _allowing, torch.serialization.safe_globals(stand_ins):
        return torch.load(path, map_location="cpu", weights_only=True)


def _sorted(stored: Any) -> WeightsFile:
    tensors, settings = {}, []
    waiting = [("", stored)] if isinstance(stored, Mapping) else []
    for _ in range(MAX_DEPTH):
        level, waiting = waiting, []
        for prefix, mapping in level:
            for key, value in (*mapping.items(), *getattr(mapping, "__dict__", {}).items()):
                if isinstance(value, Tensor):
                    # torch.compile puts this before whichever part of the model it was given.
                    tensors[f"{prefix}{key}".replace("_orig_mod.", "")] = value
                    continue
                settings.append((key, value))
                if isinstance(value, Mapping) and "optim" not in str(key):
                    waiting.append((f"{prefix}{key}.", value))
    return WeightsFile(tensors, settings)
