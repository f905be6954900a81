"""The curve: our sweep beside torchattacks, foolbox, and a PGD that skips broken images.

    make peers
    python -m benchmarks.attack DATA --model siglip-b16 --limit 20

The peers run PGD at each epsilon, on the same frozen model object.
"""

import time
from collections.abc import Callable
from functools import partial

import torch
import typer
from torch import Tensor

from benchmarks.peers import STEPS, tensors_of, with_foolbox, with_torchattacks
from demos.publish import hardware, write_table
from vitdemo import load
from vitdemo.attacks.norms import written
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.labelled import open_set
from vitdemo.evaluation.robustness import robustness_curve
from vitdemo.progress import finish

Curve = tuple[list[int], int]  # the images standing at each epsilon, and the gradients spent


def sweep(plan: Plan) -> Curve:
    outcomes = finish(attack_set(plan)).outcomes
    curve = robustness_curve(outcomes, plan.settings.epsilons)
    standing = [round(point.accuracy * len(outcomes)) for point in curve]
    return standing, sum(outcome.gradients for outcome in outcomes)


def peer_curve(plan: Plan, batch: int, peer: Callable[..., Tensor], *, skip: bool = False) -> Curve:
    torch.manual_seed(0)
    (pixels, classes), norm = tensors_of(plan), plan.settings.norm
    right = torch.cat([plan.model(each).argmax(1) for each in pixels.split(batch)]) == classes
    standing, gradients = [int(right.sum())], 0
    for epsilon in plan.settings.epsilons[1:]:
        rows = right.nonzero()[:, 0] if skip else torch.arange(len(pixels))
        for part in filter(len, rows.split(batch)):
            right[part] = ~peer(plan.model, pixels[part], classes[part], epsilon, norm)
        standing.append(int(right.sum()))
        gradients += STEPS[norm] * len(rows)
    return standing, gradients


def main(
    data: str,
    model: str = "cifar10-vit",
    norm: str = "linf",
    epsilons: str | None = None,
    limit: int = 500,
    batch: int = 25,
    peers: str = "torchattacks,foolbox,skipping",
) -> None:
    """`batch` is the peers' batch size: give the one at which they are fastest."""
    settings = AttackSettings.of(norm=norm, epsilons=epsilons)
    plan = plan_attack(load(model), open_set(data).sample(limit), settings)
    plan.model(tensors_of(plan)[0][:1])  # the first call pays for start-up, which is no attack
    by = partial(partial, peer_curve, plan, batch)
    runs = {
        "vitdemo": partial(sweep, plan),
        "torchattacks": by(with_torchattacks),
        "foolbox": by(with_foolbox),
        "skipping": by(with_torchattacks, skip=True),
    }
    header, count = ("", "seconds", "gradients", *map(written, settings.epsilons)), len(plan.items)
    note = f"`{model}`, {count} images at {plan.resolution}. {hardware(plan.model.device)}."
    rows = []
    for name in ("vitdemo", *peers.split(",")):
        started = time.perf_counter()
        standing, gradients = runs[name]()
        seconds = time.perf_counter() - started
        rows.append((name, f"{seconds:,.1f}", f"{gradients / count:.1f}", *standing))
        # Row by row, as one peer can take half an hour.
        write_table("benchmarks.md", f"attack {model} {norm}", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
