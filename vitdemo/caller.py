"""Where a request came from, so that a message names a setting as its user knows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Caller = Literal["python", "command", "page"]
CALLER: ContextVar[Caller] = ContextVar("caller", default="python")
BOXES = {"arch": "Architecture of a weights file", "labels": "Labels, in the order of the outputs"}


@contextmanager
def called_from(caller: Caller) -> Iterator[None]:
    token = CALLER.set(caller)
    try:
        yield
    finally:
        CALLER.reset(token)


def setting(keyword: str) -> str:
    """A keyword in Python, a flag on the command line, and a box's name on the page."""
    return {
        "python": f"{keyword}=",
        "command": f"--{keyword.replace('_', '-')}",
        "page": f"“{BOXES.get(keyword, keyword.capitalize())}”",
    }[CALLER.get()]
