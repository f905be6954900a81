"""Where a request came from, so that a message names a setting as its user knows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Caller = Literal["python", "command", "page"]
CALLER: ContextVar[Caller] = ContextVar("caller", default="python")
BOX_NAMES = {
    "arch": "Architecture of a weights file",
    "labels": "Labels, in the order of the outputs",
    "multi_label": "Multi-label: a sigmoid for each label",
}


@contextmanager
def called_from(caller: Caller) -> Iterator[None]:
    token = CALLER.set(caller)
    try:
        yield
    finally:
        CALLER.reset(token)


def box_name(keyword: str) -> str:
    return BOX_NAMES.get(keyword, keyword.replace("_", " ").capitalize())


def flag_name(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def setting(keyword: str, value: object = None) -> str:
    """A keyword in Python, a flag on the command line, and a box's name on the page.

    With a `value`, it is what the user would type to give that value.
    """
    if CALLER.get() == "python":
        typed = f'"{value}"' if isinstance(value, str) else value
        return f"{keyword}={'' if value is None else typed}"
    if CALLER.get() == "command":
        return flag_name(keyword) if value is None else f"{flag_name(keyword)} {value}"
    return f"“{box_name(keyword)}”" if value is None else f"{value} under “{box_name(keyword)}”"
