"""Unpickling that builds tensors and plain data, and nothing else.

Whatever other class or function a file names, it gets a `Record`. Nothing that it names is
imported, so none of its code can run. torch's own safe reader refuses such files, and newer
protocols.
"""

import pickle
import warnings
from collections import OrderedDict
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, Self

import torch

REBUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_parameter")


class Record(dict[Any, Any]):
    """Keeps an object's items and attributes, as those of argparse's `Namespace`."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    dump_patches = False  # torch's old format asks this of a module's class

    def __new__(cls, *_: object, **__: object) -> Self:
        return super().__new__(cls)

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __call__(self, *_: object) -> "Record":
        return Record()

    def __setstate__(self, state: object) -> None:
        self.update(state if isinstance(state, dict) else {})

    def append(self, _: object) -> None:
        pass

    extend = add = append


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name in REBUILDERS:
            # A wrapper, so that the file cannot set attributes on torch's own function.
            return partial(vars(torch._utils)[name])
        if module == "torch" and isinstance(vars(torch).get(name), torch.dtype):
            return vars(torch)[name]
        return Record


def _load(file: BinaryIO, **options: Any) -> Any:
    return _Unpickler(file, **options).load()


def unpickled(path: Path) -> Any:
    with warnings.catch_warnings(action="ignore"):
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:  # TorchScript, which the next call would run, raises another
            inert = SimpleNamespace(__name__=__name__, Unpickler=_Unpickler, load=_load)
            return torch.load(path, map_location="cpu", weights_only=False, pickle_module=inert)
