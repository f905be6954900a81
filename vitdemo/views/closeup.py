"""One image under attack, at each epsilon."""

from dataclasses import dataclass
from typing import Self

from vitdemo.attacks import closeup
from vitdemo.attacks.closeup import Frame


@dataclass(frozen=True)
class Download:
    png: bytes
    epsilon: int
    label: str  # what the model calls the file, once it is read back
    survives_jpeg: bool


@dataclass(frozen=True)
class Closeup:
    model: str
    epsilons: tuple[float, ...]
    goal: int  # the class to leave or, if `targeted`, to reach
    goal_label: str
    targeted: bool
    frames: tuple[Frame | None, ...]
    file: Download | None
    file_sought: bool

    @classmethod
    def of(cls, result: closeup.Closeup) -> Self:
        labels, file, download = result.labels, result.file, None
        if file:
            download = Download(file.png, file.epsilon, labels[file.predicted], file.survives_jpeg)
        return cls(
            model=result.model,
            epsilons=result.epsilons,
            goal=result.goal,
            goal_label=labels[result.goal],
            targeted=result.targeted,
            frames=result.frames,
            file=download,
            file_sought=result.file_sought,
        )


@dataclass(frozen=True)
class CloseupChoice:
    model: str | None = None  # the `source` of the curve that is followed
    image: str | None = None  # a tile's name, or None for the shared photo
    epsilon_index: int = 0  # the epsilons nearest it are attacked first
