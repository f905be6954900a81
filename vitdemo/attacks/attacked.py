"""From a sweep's outcomes back to pixels: the attacked images behind each point of its curve."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.goals import Flags
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome, Sweep
from vitdemo.attacks.pgd import MOMENTUM, TINY, PerImage, either, per_pixel, pgd
from vitdemo.attacks.plan import Plan
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.settings import AttackSettings
from vitdemo.models.preprocess import Pixels
from vitdemo.progress import finish

FURTHER_STEPS = (0.5, 0.15, 0.125)
HALVINGS = 4


class Perturbations:
    """A batch of images, with the perturbations that their outcomes kept."""

    def __init__(
        self,
        runner: Runner,
        rows: Sequence[int],
        outcomes: Sequence[Outcome],
        settings: AttackSettings,
    ) -> None:
        self.runner = runner
        self.outcomes = outcomes
        self.settings = settings
        self.norm = NORMS[settings.norm]
        self.is_baseline = ATTACKS[settings.attack].is_baseline
        self.clean, self.classes = runner.batch(rows)

    def kept(self, index: int) -> Pixels:
        pairs = zip(self.outcomes, self.clean, strict=True)
        return torch.stack([outcome.perturbation(index, clean) for outcome, clean in pairs])

    def scales(self, index: int) -> PerImage:
        """How much of its kept perturbation each image has at the epsilon of this index.

        One that PGD broke keeps the perturbation that broke it. Below that epsilon it is shrunk to
        fit, and further in the rare case that it would then contradict the outcome.
        """
        kept, radius = self.kept(index), self._radius(index)
        sizes = self.norm.ball.size(kept)
        if self.is_baseline:
            return torch.full_like(sizes, radius)
        if self.runner.random:
            return torch.ones_like(sizes)
        broken = self._broken(index)
        scales = (radius / sizes.clamp(min=TINY)).clamp(max=1).masked_fill(broken, 1)
        if broken.all():
            return scales
        for _ in range(HALVINGS):
            lucky = ~broken & self._fooled(self._scaled(kept, scales), self.classes)
            if not lucky.any():
                return scales
            scales = torch.where(lucky, scales / 2, scales)
        return scales.masked_fill(lucky, 0)

    def at(self, index: int) -> Pixels:
        """The attacked images at the epsilon of this index."""
        return self._scaled(self.kept(index), self.scales(index))

    def in_full(self, index: int) -> Pixels:
        """A broken image spends all of the budget, since a bare success would not transfer."""
        adversarial, kept = self.at(index), self.kept(index)
        chosen = (self._broken(index) & kept.flatten(1).any(1)).nonzero()[:, 0]
        if self.is_baseline or self.runner.random or not len(chosen):
            return adversarial
        clean, classes, radius = self.clean[chosen], self.classes[chosen], self._radius(index)
        ball, goal = self.norm.ball(radius), self.runner.goal(classes)
        start = clean + radius * kept[chosen] / per_pixel(ball.size(kept[chosen]))

        def loss(pixels: Pixels) -> PerImage:
            return goal.loss(self.runner.fast(pixels))

        further = finish(pgd(loss, clean, ball, FURTHER_STEPS, start=start, momentum=MOMENTUM))
        adversarial[chosen] = either(self._fooled(further, classes), further, adversarial[chosen])
        return adversarial

    def _scaled(self, kept: Pixels, scales: PerImage) -> Pixels:
        return (self.clean + per_pixel(scales) * kept).clamp(0, 1)

    def _radius(self, index: int) -> float:
        return self.norm.radius(self.settings.epsilons[index])

    def _broken(self, index: int) -> Flags:
        broken = [not outcome.robust[index] for outcome in self.outcomes]
        return torch.tensor(broken, device=self.clean.device)

    @torch.no_grad()
    def _fooled(self, pixels: Pixels, classes: Tensor) -> Flags:
        return self.runner.goal(classes).reached(self.runner.exact(pixels))


@dataclass(frozen=True)
class AttackedBatch:
    rows: list[int]  # among the plan's items
    index: int  # of the epsilon
    clean: Pixels
    adversarial: Pixels
    done: float


def attacked_batches(plan: Plan, sweep: Sweep, indices: Sequence[int]) -> Iterator[AttackedBatch]:
    """The whole set at each of these epsilons. The plan must have kept every perturbation."""
    runner = plan.runner()
    made, total = 0, len(plan.items) * len(indices)
    for rows in runner.batches(range(len(plan.items))):
        outcomes = [sweep.outcomes[row] for row in rows]
        perturbations = Perturbations(runner, rows, outcomes, plan.settings)
        for index in indices:
            adversarial = perturbations.in_full(index)
            made += len(rows)
            yield AttackedBatch(rows, index, perturbations.clean, adversarial, made / total)
