"""One image of a sweep, up close: what the model makes of it at each epsilon, and a file of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from vitdemo.attacks.attacked import Perturbations
from vitdemo.attacks.files import AttackedFile, attack_file
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.plan import Item, Plan
from vitdemo.explanations.last_attention import last_attention
from vitdemo.explanations.trace import trace
from vitdemo.models.precision import full_precision
from vitdemo.models.predictions import Prediction, top_predictions


@dataclass(frozen=True)
class Frame:
    scale: float  # the attacked image is the clean one plus so many times the change
    distance: float  # in epsilon's unit
    answer: str
    top: tuple[Prediction, ...]
    attention: Tensor | None


@dataclass(frozen=True)
class Closeup:
    plan: Plan
    item: Item
    outcome: Outcome
    frames: tuple[Frame | None, ...]  # for each epsilon
    file: AttackedFile | None = None
    file_sought: bool = False


def closeup(plan: Plan, item: Item, outcome: Outcome) -> Iterator[Closeup]:
    """A result after each frame, and at each step towards the file. It attacks nothing anew."""
    runner = replace(plan, items=(item,)).runner()
    changes, stops = (
        Perturbations(runner, [0], [outcome], plan.settings),
        len(plan.settings.epsilons),
    )
    frames: list[Frame | None] = [None] * stops
    broken = outcome.breaks_at
    # From there on the image stays as it is, unless the attack is one long step.
    last = stops - 1 if broken is None or (broken and changes.is_baseline) else broken
    for index in dict.fromkeys(
        [0, last, *(i for i in range(1, stops, max(1, stops // 9)) if i < last)]
    ):
        frame = _frame(plan, changes, index)
        end = stops if index == last else index + 1
        frames[index:end] = [frame] * (end - index)
        yield (result := Closeup(plan, item, outcome, tuple(frames)))
    for file in attack_file(plan, item, outcome, runner):
        yield replace(result, file=file, file_sought=True) if file else result
        if file:
            return
    yield replace(result, file_sought=True)


@torch.no_grad()
def _frame(plan: Plan, changes: Perturbations, index: int) -> Frame:
    model, scales = plan.model, changes.scales(index)
    attacked = changes.at(index)
    with full_precision(model.device):
        traced = trace(model, attacked) if model.layout else None
        logits = traced.logits if traced else model(attacked)
    return Frame(
        scale=scales.item(),
        distance=changes.norm.ball.size(attacked - changes.clean).item() / changes.norm.unit,
        answer=model.answers[int(model.verdicts(logits).argmax())],
        top=top_predictions(model, logits, as_shares=not model.multi_label),
        attention=last_attention(traced).cpu() if traced else None,
    )
