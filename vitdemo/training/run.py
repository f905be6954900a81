"""A run's folder, and the state in it from which training resumes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.caller import setting
from vitdemo.errors import InputError, some_of
from vitdemo.models.base import Model
from vitdemo.models.catalog import MOVED
from vitdemo.models.files.checkpoint import STATE, Checksum, check_base, checksum
from vitdemo.models.loading import lasting_name
from vitdemo.storage import atomic, check_folder

FORMAT_VERSION = 2
KNOWN_FORMATS = (1, 2)
UNDER_WAY = ".training"  # while it is there, the same command resumes without being told to
IMPLIED = {"mix": 0.0}  # what a run had, if it is older than a setting and so stores none

Metrics = dict[str, int | float]


def trained_state(module: nn.Module) -> dict[str, Tensor]:
    """The trainable parameters, and the running statistics of the layers that own them."""
    trainable = {name for name, p in module.named_parameters() if p.requires_grad}
    owners = {name.rpartition(".")[0] for name in trainable}
    buffers = {name for name, _ in module.named_buffers() if name.rpartition(".")[0] in owners}
    return {name: t for name, t in module.state_dict().items() if name in trainable | buffers}


def settings_of(recipe: dict[str, Any], examples: Sequence[str]) -> dict[str, Any]:
    """All that must be the same for a run to resume, with the recipe's nested parts laid flat."""
    names = hashlib.sha256("\n".join(examples).encode(errors="surrogateescape")).hexdigest()
    parts = (part for part in recipe.values() if isinstance(part, dict))
    nested = {name: value for part in parts for name, value in part.items()}
    plain = {name: value for name, value in recipe.items() if not isinstance(value, dict)}
    return nested | plain | {"data": f"{len(examples)} images ({names[:8]})"}


def format_of_run(folder: Path) -> int | None:
    return _read_state(folder)["vitdemo_format"] if (folder / STATE).exists() else None


def stored_settings(folder: Path) -> dict[str, Any] | None:
    return _read_state(folder)["settings"] if (folder / STATE).exists() else None


def _read_state(folder: Path) -> dict[str, Any]:
    try:
        state = torch.load(folder / STATE, map_location="cpu", weights_only=True)
        version = state["vitdemo_format"]
    except Exception as error:  # unpickling a damaged file can raise nearly anything
        raise InputError(f"{folder / STATE} is damaged, so it cannot resume.") from error
    if version not in KNOWN_FORMATS:
        raise InputError(f"{folder} has format {version}: upgrade vitdemo.")
    return state


class Run:
    """Opening a run writes nothing, and refuses a folder that holds anything else."""

    def __init__(self, folder: Path, settings: dict[str, Any], base: str, *, resume: bool) -> None:
        self.folder = check_folder(folder)
        self.settings = settings
        self.base_checksum: Checksum | None = None
        self.pixels: str | None = None
        self._state: dict[str, Any] | None = None
        if (folder / STATE).exists():
            if not (resume or (folder / UNDER_WAY).exists()):
                raise InputError(
                    f"{folder} holds a run. Add {setting('resume')}, or choose another "
                    f"{setting('out')}."
                )
            self._state = _read_state(folder)
            self._check_settings(self._state)
        elif folder.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
            raise InputError(
                f"{folder} is in use and holds no run. Choose another {setting('out')}."
            )
        self.base = lasting_name(base)
        if self._state and base in MOVED:  # a state with no base is from before the move
            self.base = self._state.get("base", base)

    def builds_on(self, base: Model) -> None:
        """Notes the base's weights, which have to be those that the run began with."""
        check_base(base, (self._state or {}).get("base_checksum"), self.folder)
        self.base_checksum = checksum(base)

    def learns_from(self, pixels: str) -> None:
        """Likewise the digest of the images. Older runs hold neither."""
        if (self._state or {}).get("pixels", pixels) != pixels:
            raise InputError(f"{self.folder} began with other images under the same names.")
        self.pixels = pixels

    def _check_settings(self, state: dict[str, Any]) -> None:
        settings = IMPLIED | state["settings"]
        if state.get("base_checksum") and Path(state.get("base", "")).is_absolute():
            # The base's folder may have moved. Its checksum tells whether it is the same.
            settings = {name: settings[name] for name in settings.keys() - {"model", "encoder"}}
        changed = [
            f"{name} was {value}"
            for name, value in sorted(settings.items())
            if self.settings.get(name, value) != value
        ]
        if changed:
            raise InputError(
                f"{self.folder} began with other settings: {some_of(changed)}. "
                f"Use another {setting('out')}."
            )

    def restore(self, module: nn.Module, optimizers: list[Any]) -> tuple[Metrics, ...]:
        """Puts the last finished epoch back, and returns the metrics of all finished ones."""
        if self._state is None:
            return ()
        module.load_state_dict(self._state["weights"], strict=False)
        for optimizer, state in zip(optimizers, self._state["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        return self._state["history"]

    def save(self, module: nn.Module, optimizers: list[Any], history: tuple[Metrics, ...]) -> None:
        state = {
            "vitdemo_format": (self._state or {}).get("vitdemo_format", FORMAT_VERSION),
            "settings": self.settings,
            "base": self.base,
            "base_checksum": self.base_checksum,
            "pixels": self.pixels,
            "weights": trained_state(module),
            "optimizers": [optimizer.state_dict() for optimizer in optimizers],
            "history": history,
        }
        with atomic(self.folder / STATE) as draft:
            (self.folder / UNDER_WAY).touch()
            torch.save(state, draft)

    def finish(self) -> None:
        (self.folder / UNDER_WAY).unlink(missing_ok=True)
