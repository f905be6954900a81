"""From a sweep's outcomes back to pixels: the attacked images behind each point of its curve."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.norms import NORMS, TINY, PerImage, per_pixel
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.pgd import pgd
from vitdemo.attacks.plan import Plan, Sweep
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.search import Flags, either
from vitdemo.attacks.settings import AttackSettings
from vitdemo.models.preprocess import Pixels
from vitdemo.progress import finish

FURTHER_STEPS = 3
HALVINGS = 4


class Changes:
    """A batch of images, with the changes that their outcomes kept."""

    def __init__(
        self,
        runner: Runner,
        rows: Sequence[int],
        outcomes: Sequence[Outcome],
        settings: AttackSettings,
    ) -> None:
        self.runner, self.outcomes, self.settings = runner, outcomes, settings
        self.norm, self.is_baseline = NORMS[settings.norm], ATTACKS[settings.attack].is_baseline
        self.clean, self.classes = runner.batch(rows)
        pairs = zip(outcomes, self.clean, strict=True)
        self.changes = torch.stack([outcome.change_like(clean) for outcome, clean in pairs])

    def scales(self, index: int) -> PerImage:
        """How much of its change each image has at this stop.

        One that PGD broke keeps the change that broke it. Below that stop the change is shrunk to
        fit, and further in the rare case that it would then contradict the outcome.
        """
        radius, sizes = self._radius(index), self.norm.size(self.changes)
        if self.is_baseline:
            return torch.full_like(sizes, radius)
        broken = self._broken(index)
        scales = (radius / sizes.clamp(min=TINY)).clamp(max=1).masked_fill(broken, 1)
        for _ in range(HALVINGS):
            if broken.all() or not (lucky := self._fooled(self.scaled(scales)) & ~broken).any():
                return scales
            scales = torch.where(lucky, scales / 2, scales)
        return scales.masked_fill(lucky, 0)

    def scaled(self, scales: PerImage) -> Pixels:
        return (self.clean + per_pixel(scales) * self.changes).clamp(0, 1)

    def in_full(self, index: int) -> Pixels:
        """A broken image spends all of the stop's budget: a bare success would not transfer."""
        attacked, radius = self.scaled(self.scales(index)), self._radius(index)
        rows = (self._broken(index) & self.changes.flatten(1).any(1)).nonzero()[:, 0]
        if self.is_baseline or not len(rows):
            return attacked
        clean, classes, change = self.clean[rows], self.classes[rows], self.changes[rows]
        start = clean + radius * change / per_pixel(self.norm.size(change))
        walk = partial(pgd, radius=radius, steps=FURTHER_STEPS, step_size=0.5, norm=self.norm)
        further = finish(walk(self.runner.fast, clean, classes, start=start))
        attacked[rows] = either(self._fooled(further, rows), further, attacked[rows])
        return attacked

    def _radius(self, index: int) -> float:
        return self.norm.radius(self.settings.epsilons[index])

    def _broken(self, index: int) -> Flags:
        wrong = [outcome.predictions[index] != outcome.target for outcome in self.outcomes]
        return torch.tensor(wrong, device=self.clean.device)

    @torch.no_grad()
    def _fooled(self, pixels: Pixels, rows: torch.Tensor | slice = slice(None)) -> Flags:
        return self.runner.exact(pixels).argmax(1) != self.classes[rows]


@dataclass(frozen=True)
class AttackedBatch:
    places: list[int]  # among the plan's items
    index: int  # of the epsilon
    clean: Pixels
    attacked: Pixels
    done: float


def attacked_batches(plan: Plan, sweep: Sweep, indices: Sequence[int]) -> Iterator[AttackedBatch]:
    """The whole set at each of these stops. The plan must have kept every change."""
    made, total = 0, len(plan.items) * len(indices)
    for places, runner in plan.runners():
        for start in range(0, len(places), runner.batch_size):
            rows = range(start, min(start + runner.batch_size, len(places)))
            batch = [places[row] for row in rows]
            changes = Changes(runner, rows, [sweep.outcomes[p] for p in batch], plan.settings)
            for index in indices:
                attacked, made = changes.in_full(index), made + len(batch)
                yield AttackedBatch(batch, index, changes.clean, attacked, made / total)
