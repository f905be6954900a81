"""What a training script saved, read without running any of its code."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.models.files.unpickling import unpickled

SUFFIXES = (".safetensors", ".pth", ".pt", ".bin", ".ckpt", ".tar")
MAX_DEPTH = 4


@dataclass(frozen=True)
class WeightsFile:
    # Every tensor under its whole path, as in "state_dict.module.fc.weight".
    tensors: dict[str, Tensor]
    settings: list[tuple[Any, Any]]  # everything else, by its own name alone; the outermost first

    def recorded(self, kind: Any, *names: str) -> Iterator[Any]:
        found = (value for name in names for key, value in self.settings if key == name)
        return (value for value in found if isinstance(value, kind))

    @property
    def arguments(self) -> Mapping[str, Any]:
        """Those of the script that trained it."""
        return next(self.recorded(Mapping, "args"), {})


def read_weights_file(path: Path) -> WeightsFile:
    try:
        if path.suffix.lower() == ".safetensors":
            with safe_open(path, "pt") as file:
                return _flattened({**(file.metadata() or {}), **load_file(path)})
        stored = _flattened(unpickled(path))
    except Exception as error:  # unpickling a damaged file can raise nearly anything
        raise InputError(
            f"{path.name} is damaged, or is TorchScript. Save the model again with "
            "torch.save(model.state_dict(), path)."
        ) from error
    if not stored.tensors:
        raise InputError(
            f"{path.name} holds no state dict. Save model.state_dict(), not the model."
        )
    return stored


def _is_data(value: object) -> bool:
    """A pickled module is left out: without its code, its weights mean nothing."""
    return isinstance(value, Mapping) and "_modules" not in value


def _flattened(stored: Any) -> WeightsFile:
    tensors, settings = {}, []
    waiting = [("", stored)] if _is_data(stored) else []
    for _ in range(MAX_DEPTH):
        level, waiting = waiting, []
        for prefix, mapping in level:
            for key, value in mapping.items():
                if isinstance(value, Tensor):
                    # torch.compile puts this before whichever part of the model it was given.
                    tensors[f"{prefix}{key}".replace("_orig_mod.", "")] = value
                    continue
                settings.append((key, value))
                if _is_data(value) and "optim" not in str(key):
                    waiting.append((f"{prefix}{key}.", value))
    return WeightsFile(tensors, settings)
