"""Reading a set's images one at a time."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Generic, Protocol, TypeVar

from vitdemo.data.captioned import Captioned
from vitdemo.data.images import Picture
from vitdemo.data.labelled import Example
from vitdemo.errors import InputError, some_of
from vitdemo.notices import About, Notice

Item = TypeVar("Item", Example, Captioned, covariant=True)


class _Set(Protocol[Item]):
    @property
    def examples(self) -> Sequence[Item]: ...

    @property
    def left_out(self) -> tuple[str, ...]: ...


class Reader(Generic[Item]):
    """Each example with its image. Files that cannot be read are passed over and listed."""

    def __init__(self, data: _Set[Item], *, needs_one: bool = True) -> None:
        self.examples: Sequence[Item] = data.examples
        self.needs_one = needs_one
        self.skipped = data.left_out

    def __iter__(self) -> Iterator[tuple[Item, Picture]]:
        left = len(self.examples)
        for example in self.examples:
            try:
                yield example, example.open()
            except InputError as error:
                left -= 1
                folder = PurePosixPath(example.name).parent.name
                self.skipped += (f"{folder}/{error}".strip("/").rstrip("."),)
        if self.needs_one and not left:
            raise nothing_readable(self.skipped)


def nothing_readable(skipped: tuple[str, ...]) -> InputError:
    return InputError(f"None of the images can be read: {some_of(skipped, 3)}.")


def skip_warnings(skipped: tuple[str, ...]) -> list[Notice]:
    return [Notice(About.LEFT_OUT, f"Left out: {some_of(skipped)}.")] if skipped else []
