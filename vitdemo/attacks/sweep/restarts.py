"""PGD from another start, or towards another class, at a fixed epsilon for each image."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from vitdemo.attacks.goals import Classes, Flags, Goal, MisclassifyTowards
from vitdemo.attacks.pgd import MOMENTUM, PerImage, cosine_steps, either, per_pixel, pgd
from vitdemo.attacks.sweep.group import Group
from vitdemo.attacks.sweep.state import Indices
from vitdemo.models.preprocess import Pixels

SHARPNESS = 100.0  # the loss is then the margin itself, as Carlini and Wagner's is
# The approach from outside.
OUTSIDE_LENGTH = 1.5  # in `steps`
OUTSIDE_WIDEST = 3  # its largest radius, in budgets
OUTSIDE_GROWTH = 0.2  # of the radius, in the first step
OUTSIDE_STEP = 0.5  # the first, in radii


class Restart:
    """It can be run several times, each from the best point of the last."""

    def __init__(
        self, group: Group, epsilons: Indices, start: Pixels, targets: Classes | None = None
    ) -> None:
        self.group = group
        self.epsilons = epsilons
        self.targets = targets
        self.best = group.ball(epsilons).project(start, group.state.clean)
        self.highest_loss = -group.state.clean_margin

    @property
    def progress(self) -> PerImage:
        return self.group.progress(-self.highest_loss)

    def run(self, chosen: Flags, steps: int) -> Iterator[None]:
        group = self.group
        step_sizes = cosine_steps(steps, group.settings.step_size)
        for indices in group.batches(self._standing(chosen)):
            clean, epsilons = group.state.clean[indices], self.epsilons[indices]
            loss = _WatchedLoss(group, indices, self._goal(indices))
            start, ball = self.best[indices], group.ball(epsilons)
            for _ in pgd(loss, clean, ball, step_sizes, start=start, momentum=MOMENTUM):
                yield
                if (loss.lowest_margin < -group.state.tolerance[indices]).all():
                    break
            self.best[indices] = loss.at_highest
            self.highest_loss[indices] = loss.highest
            group.submit(indices, epsilons, loss.at_lowest_margin, loss.lowest_margin)

    def close_in_from_outside(self, chosen: Flags) -> Iterator[None]:
        """Finds a start beyond the budget, where a model has not learned to mislead.

        As in DDN (Rony et al. 2019), the radius shrinks while the target leads, and else grows.
        """
        group = self.group
        shares = cosine_steps(math.ceil(OUTSIDE_LENGTH * group.settings.steps))
        step_sizes = [OUTSIDE_STEP * share for share in shares]
        for indices in group.batches(self._standing(chosen)):
            clean, epsilons = group.state.clean[indices], self.epsilons[indices]
            budget = per_pixel(group.radii[epsilons])
            radius = OUTSIDE_WIDEST * budget  # it changes in place, and the ball follows it
            loss = _WatchedLoss(group, indices, self._goal(indices))
            walk = pgd(loss, clean, group.norm.ball(radius), step_sizes, momentum=MOMENTUM)
            for share, point in zip(shares, walk, strict=True):
                growth = 1 - OUTSIDE_GROWTH * share * per_pixel(loss.last.sign())
                radius.mul_(growth).clamp_(budget, OUTSIDE_WIDEST * budget)
                self.best[indices] = group.ball(epsilons).project(point, clean)
                yield

    def _standing(self, chosen: Flags) -> Flags:
        return chosen & (self.group.state.broken > self.epsilons)

    def _goal(self, indices: Tensor) -> Goal:
        classes = self.group.state.classes[indices]
        if self.targets is None:
            return self.group.runner.goal(classes, SHARPNESS)
        return MisclassifyTowards(classes, self.targets[indices])


class _WatchedLoss:
    """A goal's loss, which remembers the best points that it was asked about."""

    def __init__(self, group: Group, indices: Tensor, goal: Goal) -> None:
        self.group = group
        self.indices = indices
        self.goal = goal
        self.at_highest = self.at_lowest_margin = group.state.clean[indices]
        self.lowest_margin = torch.full_like(group.state.clean_margin[indices], torch.inf)
        self.highest = self.last = -self.lowest_margin

    def __call__(self, pixels: Pixels) -> PerImage:
        logits = self.group.runner.fast(pixels)
        loss = self.goal.loss(logits)
        self.group.state.gradients[self.indices] += 1

        point, margin, self.last = pixels.detach(), self.goal.margin(logits.detach()), loss.detach()
        self.at_highest = either(self.last > self.highest, point, self.at_highest)
        self.highest = self.highest.maximum(self.last)
        self.at_lowest_margin = either(margin < self.lowest_margin, point, self.at_lowest_margin)
        self.lowest_margin = self.lowest_margin.minimum(margin)
        return loss
