"""Apple's GPU crashes when two threads use it, so there the runs take a step each in turn."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from vitdemo.errors import InputError
from vitdemo.models import catalog
from vitdemo.models.hardware import is_apples_gpu
from vitdemo.models.loading import load

_GPU = threading.Lock()
_this_thread = threading.local()


@contextmanager
def turn_on(device: str | None) -> Iterator[None]:
    if not is_apples_gpu(device):
        yield
        return
    with _GPU:
        _this_thread.has_turn = True
        try:
            yield
        finally:
            _this_thread.has_turn = False


def download_out_of_turn(names: tuple[str, ...]) -> None:
    """Fetches the first of these models that can be had, while other runs use the GPU."""
    if not getattr(_this_thread, "has_turn", False):
        return
    _GPU.release()
    try:
        any(_is_on_disk(name) or _downloaded(name) for name in names)
    finally:
        _GPU.acquire()


def _is_on_disk(name: str) -> bool:
    return catalog.at_hand(name) if name in catalog.CATALOG else Path(name).expanduser().exists()


@cache
def _downloaded(name: str) -> bool:
    """Only a model's library knows which files it needs, so the model is loaded, on the CPU."""
    try:
        load(name, device="cpu")
    except InputError:  # loading it for the GPU will say why
        return False
    return True
