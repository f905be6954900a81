"""Transfer: images that were attacked on one model, scored by every model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.attacks.attacked import attacked_batches
from vitdemo.attacks.plan import Plan, Sweep
from vitdemo.errors import InputError
from vitdemo.models.hardware import answers_to


@dataclass(frozen=True)
class Transfer:
    plans: tuple[Plan, ...]
    indices: tuple[int, ...]  # of the epsilons that were scored
    right: Float[Tensor, "attacked scored epsilons"]  # counts of images
    done: float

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
    right = torch.zeros(len(plans), len(plans), len(indices))
    result = Transfer(tuple(plans), tuple(indices), right, 0)
    for source, plan in enumerate(replace(each, kept=len(each.items)) for each in plans):
        for sweep in attack(plan):
            yield replace(result, done=(source + 0.3 * sweep.done) / len(plans))
        for batch in attacked_batches(plan, sweep, indices):
            for target, other in enumerate(plans):
                classes = torch.tensor([other.items[place].target for place in batch.places])
                hits = (answers_to(other.model, batch.attacked) == classes).sum()
                right[source, target, indices.index(batch.index)] += hits
            yield replace(result, done=(source + 0.3 + 0.7 * batch.done) / len(plans))
