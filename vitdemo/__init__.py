"""Look inside vision transformers. The names below are the public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

from vitdemo.errors import InputError

if TYPE_CHECKING:
    from vitdemo.data.images import open_image
    from vitdemo.models.loading import load

__version__ = "0.1.0"
__all__ = ["InputError", "load", "open_image"]

# Imported on first use, so that `vitdemo --help` does not wait for torch.
_HOMES = {"load": "vitdemo.models.loading", "open_image": "vitdemo.data.images"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'vitdemo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
