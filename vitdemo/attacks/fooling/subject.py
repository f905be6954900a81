"""One photo under attack on a classifier, and the verdict on each attempt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from vitdemo.attacks.defences import Defence
from vitdemo.attacks.fooling.png import as_a_new_photo, is_resampled, rounded
from vitdemo.attacks.goals import Goal, Misclassify, Reach
from vitdemo.attacks.pgd import PerImage
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.hardware import exact_forward
from vitdemo.models.preprocess import Pixels

DRAWS = 8  # of a random model, for each attempt
SAFE_LEAD = 0.02  # in logits: far more than two machines' arithmetic differs by


@dataclass(frozen=True)
class Attempt:
    pixels: Pixels  # on the 8-bit grid
    logits: Logits
    answer: int  # its place in the model's `answers`
    succeeded: bool
    margin: float  # how far it is from the goal, in logits
    # Whether the answer has a safe lead, on every draw, and in every crop that was attacked.
    holds: bool
    step: int = 0
    epsilon: float | None = None  # None for a patch
    attention: Tensor | None = None  # (rows, columns): the last on the way to the prediction


@dataclass(frozen=True)
class Subject:
    model: ImageModel
    clean: Pixels  # one image, on the 8-bit grid
    original: int  # the class to leave
    target: int | None = None  # a class to reach, in place of any other
    defence: Defence | None = None

    @classmethod
    def of(cls, model: ImageModel, pixels: Pixels, target: int | None = None) -> Self:
        """The class to leave is the model's own answer."""
        subject = cls(model, rounded(pixels), original=0, target=target)
        return replace(subject, original=subject.answer_to(subject.clean))

    @property
    def is_random(self) -> bool:
        return self.model.random or bool(self.defence and self.defence.kind.random)

    @property
    def is_cropped_again(self) -> bool:
        """Whether other programs give the model something else than the file's own pixels."""
        is_view = self.clean.shape[-2:] == self.model.preprocess.size
        return is_view and is_resampled(self.model.preprocess) and not self.defence

    def is_fooled_by(self, answer: int) -> bool:
        return answer != self.original if self.target is None else answer == self.target

    def logits(self, pixels: Pixels) -> Logits:
        """A row for each draw."""
        if self.is_random:
            pixels = pixels.repeat(DRAWS, 1, 1, 1)
        if self.defence:
            pixels = self.defence(pixels)
        return exact_forward(self.model)(pixels)

    @torch.no_grad()
    def answer_to(self, pixels: Pixels) -> int:
        logits = self.logits(self._as_opened(pixels))
        self.model.require_numbers(logits)
        return _commonest_answer(self.model.verdicts(logits))

    def measure(
        self, pixels: Pixels, *, logits: Logits | None = None, also_cropped: bool = True
    ) -> tuple[PerImage, Attempt]:
        """The loss to raise, and the verdict. Give the `logits` if they are known already.

        With `also_cropped`, a file that other programs crop again is attacked as they see it too.
        """
        if logits is None:
            logits = self.logits(self._as_opened(pixels))
        scores = self.model.verdicts(logits)
        answer = _commonest_answer(scores)
        succeeded = self.is_fooled_by(answer)
        margin = self._goal(scores).margin(scores).mean().item()

        if also_cropped and self.is_cropped_again:
            cropped = self.logits(as_a_new_photo(pixels, self.model.preprocess))
            scores = torch.cat([scores, self.model.verdicts(cropped)])
        # Once the model is wrong, every draw and crop is led to that same wrong answer.
        goal = Reach(_for_each_row(answer, scores)) if succeeded else self._goal(scores)
        holds = succeeded and bool((goal.margin(scores) < -SAFE_LEAD).all())
        attempt = Attempt(
            pixels=pixels.detach(),
            logits=logits.detach().mean(0, keepdim=True),
            answer=answer,
            succeeded=succeeded,
            margin=margin,
            holds=holds,
        )
        return _hardest(goal.loss(scores)), attempt

    def _as_opened(self, pixels: Pixels) -> Pixels:
        """A small image is attacked as it is, and so is enlarged when its file is opened."""
        is_view = pixels.shape[-2:] == self.model.preprocess.size
        return pixels if is_view or self.defence else as_a_new_photo(pixels, self.model.preprocess)

    def _goal(self, scores: Logits) -> Goal:
        if self.target is None:
            return Misclassify(_for_each_row(self.original, scores))
        return Reach(_for_each_row(self.target, scores))


def until_one_holds(attempts: Iterable[Attempt], patience: int) -> Iterator[Attempt]:
    """Numbers the attempts. After a success that does not hold, `patience` more are made."""
    first_success = None
    for step, attempt in enumerate(attempts):
        yield replace(attempt, step=step)
        if attempt.succeeded and first_success is None:
            first_success = step
        if attempt.holds or (first_success is not None and step >= first_success + patience):
            return


def better(best: Attempt | None, attempt: Attempt) -> Attempt:
    """One that holds; else a success at the least epsilon; else the one that came closest."""

    def rank(each: Attempt) -> tuple[bool, bool, float, float]:
        spent = each.epsilon if each.succeeded and each.epsilon else 0
        return each.holds, each.succeeded, -spent, -each.margin

    return attempt if best is None else max(best, attempt, key=rank)


def _commonest_answer(scores: Logits) -> int:
    return int(scores.argmax(1).cpu().mode().values)


def _for_each_row(index: int, scores: Logits) -> Tensor:
    return torch.full((len(scores),), index, device=scores.device)


def _hardest(losses: PerImage) -> PerImage:
    """A soft minimum, so that no step is spent on a draw or a crop that is already won."""
    return -(-losses).logsumexp(0, keepdim=True)
