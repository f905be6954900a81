"""What a user should know beside a result. It travels with the result, into every format."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Self

from vitdemo.progress import say


class About(Enum):
    """The kind of a notice. Code may branch on this, and never on the sentence."""

    STAND_IN = auto()  # another model does the job of a default
    PREPROCESSING = auto()  # a library's own default was taken, or the model does its own
    LABELS = auto()  # where the names of the outputs came from
    OUTPUTS = auto()  # what the outputs were measured to be: probabilities, sigmoids, random
    PROMPTS = auto()  # a prompt was cut, or a label was added
    DATA = auto()  # how the set or the image was read
    METHOD = auto()  # what was run, or why a part of it was not

    # These are warnings too, since they bear on how far a number can be trusted.
    LEFT_OUT = auto()  # files, rows or classes that were not used
    SEEN = auto()  # the model was trained on some of these images
    SHIFT = auto()  # the images are unlike those that the model was trained on
    MASKED_GRADIENTS = auto()  # gradients mislead PGD, so stronger attacks were run too
    DOUBT = auto()  # a check failed, and there is no remedy for it


WARNINGS = frozenset({About.LEFT_OUT, About.SEEN, About.SHIFT, About.MASKED_GRADIENTS, About.DOUBT})


class Notice(str):
    """A sentence with a kind. It is a `str`, so it prints, and goes into JSON, as that sentence."""

    kind: About

    def __new__(cls, kind: About, sentence: str) -> Self:
        notice = super().__new__(cls, sentence)
        notice.kind = kind
        return notice

    def __reduce__(self) -> tuple[type[Self], tuple[About, str]]:
        return type(self), (self.kind, str(self))

    @property
    def is_warning(self) -> bool:
        return self.kind in WARNINGS

    def of(self, subject: str) -> "Notice":
        """The same notice where several models share a result, and it must name its own."""
        return Notice(self.kind, f"{subject}: {self}")


def warnings_among(notices: Iterable[Notice]) -> list[Notice]:
    return [notice for notice in notices if notice.is_warning]


def announce(notices: Iterable[Notice], *, said: Iterable[Notice] = ()) -> None:
    """Writes them to stderr, but for those that were `said` before the work began."""
    already = set(said)
    for notice in dict.fromkeys(notices):
        if notice not in already:
            say(f"Warning: {notice}" if notice.is_warning else notice)
