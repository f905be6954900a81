"""Transfer: images that were attacked on one model, scored by every model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.attacks.attacked import AttackedBatch, attacked_batches
from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan
from vitdemo.attacks.runner import Runner
from vitdemo.errors import InputError

ATTACK_SHARE = 0.3  # of the work for one model. The rest is scoring


@dataclass(frozen=True)
class Transfer:
    plans: tuple[Plan, ...]
    indices: tuple[int, ...]  # of the epsilons that were scored
    right: Float[Tensor, "attacked scored epsilons"]  # counts of images
    done: float
    sweeps: tuple[Sweep, ...] = ()  # of the models that have been attacked

    @property
    def epsilons(self) -> tuple[float, ...]:
        return tuple(self.plans[0].settings.epsilons[index] for index in self.indices)

    @property
    def count(self) -> int:
        return len(self.plans[0].items)


def transfer(
    plans: Sequence[Plan], indices: Sequence[int], attack: Callable[[Plan], Iterator[Sweep]]
) -> Iterator[Transfer]:
    """The plans differ in their model alone. The counts are whole only in the last result."""
    if len(plans) < 2:
        raise InputError("Transfer needs at least two models.")
    right = torch.zeros(len(plans), len(plans), len(indices), dtype=torch.float64)
    result = Transfer(tuple(plans), tuple(indices), right, 0)
    runners = [plan.runner() for plan in plans]
    for attacked, plan in enumerate(plans):
        plan = replace(plan, kept=len(plan.items))
        for sweep in attack(plan):
            yield replace(result, done=(attacked + ATTACK_SHARE * sweep.done) / len(plans))
        result = replace(result, sweeps=(*result.sweeps, sweep))
        for batch in attacked_batches(plan, sweep, indices):
            for scored, runner in enumerate(runners):
                if scored == attacked:
                    count = sum(sweep.outcomes[row].robust[batch.index] for row in batch.rows)
                else:
                    count = _count_right(runner, batch, plan.settings.seed)
                right[attacked, scored, indices.index(batch.index)] += count
            share = ATTACK_SHARE + (1 - ATTACK_SHARE) * batch.done
            yield replace(result, done=(attacked + share) / len(plans))


def _count_right(runner: Runner, batch: AttackedBatch, seed: int) -> float:
    classes = torch.tensor([runner.images.classes[row] for row in batch.rows], device=runner.device)
    _, right = runner.score(batch.adversarial.to(runner.device), classes, seed=seed + batch.rows[0])
    return right.sum().item()
