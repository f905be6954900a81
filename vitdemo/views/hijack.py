"""An attack on one patch, step by step."""

from dataclasses import dataclass, replace
from typing import Self

from PIL import Image
from torch import Tensor

from vitdemo.attacks.fooling.patch import Cell, box_of
from vitdemo.attacks.fooling.png import as_png
from vitdemo.attacks.fooling.subject import Attempt, Subject
from vitdemo.data.images import to_image
from vitdemo.explanations.cells import grid_of
from vitdemo.models.predictions import Prediction
from vitdemo.views.fooled import leading_classes

MOST_FRAMES = 48  # beyond which every other one is dropped, as each update holds them all


@dataclass(frozen=True)
class HijackChoice:
    query: int | None = None  # the patch, in reading order. With none, nothing is attacked


@dataclass(frozen=True)
class HijackFrame:
    step: int
    patch: Image.Image
    answer: str
    fooled: bool
    top: tuple[Prediction, ...]
    followed: float  # the probability of the target, or else of the first answer
    attention: Tensor | None


@dataclass(frozen=True)
class Hijack:
    model: str
    photo: Image.Image  # as the model sees it
    grid: tuple[int, int]
    query: int
    original: str
    target: str | None
    frames: tuple[HijackFrame, ...] = ()
    stride: int = 1  # the steps from one frame to the next; the last frame may be closer
    steps: int | None = None  # all that were taken, once the attack has ended
    png: bytes | None = None  # the attacked file, after a success

    @classmethod
    def of(cls, subject: Subject, cell: Cell) -> Self:
        """Before the first step."""
        model, grid = subject.model, grid_of(subject.model)
        return cls(
            model=model.name,
            photo=to_image(subject.clean[0]),
            grid=grid,
            query=cell[0] * grid[1] + cell[1],
            original=model.answers[subject.original],
            target=None if subject.target is None else model.answers[subject.target],
        )

    def after(self, subject: Subject, attempt: Attempt) -> Self:
        stride = self.stride * (2 if len(self.frames) >= MOST_FRAMES else 1)
        earlier = [frame for frame in self.frames if frame.step % stride == 0]
        return replace(self, frames=(*earlier, self._frame(subject, attempt)), stride=stride)

    def ended(self, subject: Subject, best: Attempt) -> Self:
        """It ends on the best attempt, which is the one that is handed out."""
        earlier = [frame for frame in self.frames if frame.step < best.step]
        return replace(
            self,
            frames=(*earlier, self._frame(subject, best)),
            steps=self.frames[-1].step,
            png=as_png(best.pixels, subject.model.preprocess) if best.succeeded else None,
        )

    def _frame(self, subject: Subject, attempt: Attempt) -> HijackFrame:
        model, logits = subject.model, attempt.logits
        rows, columns = box_of(model, divmod(self.query, self.grid[1]))
        followed = subject.original if subject.target is None else subject.target
        return HijackFrame(
            step=attempt.step,
            patch=to_image(attempt.pixels[0, :, rows, columns]),
            answer=model.answers[attempt.answer],
            fooled=attempt.succeeded,
            top=leading_classes(model, logits),
            followed=model.verdicts(logits).softmax(1)[0, followed].item(),
            attention=attempt.attention,
        )
