"""The page's 73 stops: what they cost, and how far the curve lies above foolbox's PGD-10.

    python -m benchmarks.attack_fine cifar10-200

foolbox at every stop would take 730 gradients an image. So it starts beside our breaking stop,
climbs until it breaks the image, and descends until it has failed at three stops in a row. It is
credited with every stop above its lowest success.
"""

import torch
import typer

from benchmarks.peers import tensors_of, with_foolbox
from demos.publish import hardware, write_table
from vitdemo import load
from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import FINE, AttackSettings, stops
from vitdemo.data.labelled import open_set
from vitdemo.progress import finish

FAILURES = 3


def breaking_stops(sweep: Sweep) -> torch.Tensor:
    found = ((o.breaks_at, len(o.predictions)) for o in sweep.outcomes)
    return torch.tensor([never if stop is None else stop for stop, never in found])


def foolbox_stops(plan: Plan, ours: torch.Tensor) -> torch.Tensor:
    (pixels, classes), epsilons = tensors_of(plan), plan.settings.epsilons
    lowest = torch.where(ours == 0, 0, len(epsilons))
    torch.manual_seed(0)

    def attack(stop: int, chosen: torch.Tensor) -> None:
        for rows in filter(len, chosen.nonzero()[:, 0].split(25)):
            arguments = (pixels[rows], classes[rows], epsilons[stop], plan.settings.norm)
            lowest[rows[with_foolbox(plan.model, *arguments).cpu()]] = stop

    for stop in range(len(epsilons) - 1, 0, -1):
        below = ours.minimum(lowest) - stop
        attack(stop, (below > 0) & (below <= FAILURES))
    for stop in range(1, len(epsilons)):
        attack(stop, (ours <= stop) & (stop < lowest))
    return lowest


def gaps(ours: torch.Tensor, theirs: torch.Tensor, count: int) -> torch.Tensor:
    """At each stop, our accuracy less theirs, in points."""
    stop = torch.arange(1, count)[:, None]
    return 100 * ((ours > stop).float() - (theirs > stop).float()).mean(1)


def main(data: str, limit: int = 200) -> None:
    settings, rows = AttackSettings(epsilons=stops("linf", FINE)), []
    for name in ("cifar10-vit", "cifar10-vit-robust"):
        plan = plan_attack(load(name), open_set(data).sample(limit), settings)
        sweep = finish(attack_set(plan))
        ours, count = breaking_stops(sweep), len(plan.items)
        gap = gaps(ours, foolbox_stops(plan, ours), len(settings.epsilons))
        costs = (sum(o.gradients for o in sweep.outcomes), sum(o.queries for o in sweep.outcomes))
        above = (f"{points:+.1f}" for points in (gap.max(), gap.mean(), gap.min()))
        rows.append((f"`{name}`", *(f"{cost / count:.1f}" for cost in costs), *above))
    header = ("", "gradients", "probe passes", "points above foolbox: most", "mean", "least")
    note = f"{count} images. {hardware(plan.model.device)}."
    write_table("benchmarks.md", "attack fine", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
