"""The smallest epsilon that breaks each image: the page's sweep beside adv-lib's FMN.

    make peers
    python -m benchmarks.attack_fmn cifar10-200

FMN (Pintor et al. 2021) searches for the smallest perturbation itself, with 100 gradients.
"""

import sys
from types import ModuleType

import torch
import typer
from torch import Tensor

from benchmarks.peers import tensors_of
from demos.publish import hardware, write_table
from vitdemo import load
from vitdemo.attacks.epsilons import FINE, stops
from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.labelled import open_set
from vitdemo.progress import finish

EPSILONS = stops("linf", FINE)
BATCH = 25


def breaking_epsilons(sweep: Sweep) -> Tensor:
    indices = (outcome.breaks_at for outcome in sweep.outcomes)
    return torch.tensor([torch.inf if index is None else EPSILONS[index] for index in indices])


def with_fmn(plan: Plan) -> Tensor:
    """The distance of each adversarial example, in 255ths."""
    sys.modules.setdefault("visdom", ModuleType("visdom"))  # adv-lib imports it only to plot
    from adv_lib.attacks import fmn

    pixels, classes = tensors_of(plan)
    distances = []
    for clean, true in zip(pixels.split(BATCH), classes.split(BATCH), strict=True):
        adversarial = fmn(plan.model, clean, true, norm=torch.inf, steps=100, α_init=10)
        fooled = plan.model(adversarial).argmax(1) != true
        distance = 255 * (adversarial - clean).abs().amax((1, 2, 3))
        distances.append(distance.where(fooled, torch.inf))
    return torch.cat(distances).cpu()


def rounded_up(distances: Tensor) -> Tensor:
    """To the page's epsilons, which are all that the sweep can report."""
    epsilons = torch.tensor([*EPSILONS, torch.inf])
    return epsilons[torch.bucketize(distances, epsilons)]


def geometric_mean_ratio(ours: Tensor, theirs: Tensor) -> float:
    """Rank by rank, over the images that were right and that both break."""
    ours, theirs = ours.sort().values, theirs.sort().values
    counted = (theirs > 0) & ours.isfinite() & (theirs <= EPSILONS[-1])
    return (ours / theirs)[counted].log().mean().exp().item()


def main(data: str, limit: int = 200) -> None:
    rows = []
    for name in ("cifar10-vit", "cifar10-vit-robust"):
        images = open_set(data).sample(limit)
        plan = plan_attack(load(name), images, AttackSettings(epsilons=EPSILONS))
        sweep = finish(attack_set(plan))
        ours, theirs = breaking_epsilons(sweep), with_fmn(plan)
        gradients = sum(outcome.gradients for outcome in sweep.outcomes) / (ours > 0).sum().item()
        ratios = [geometric_mean_ratio(ours, each) for each in (rounded_up(theirs), theirs)]
        left = f"{ours.isinf().sum()} and {rounded_up(theirs).isinf().sum()}"
        rows.append((f"`{name}`", f"{gradients:.1f}", *(f"{ratio:.3f}" for ratio in ratios), left))
    header = (
        "",
        "gradients for each attacked image",
        "our epsilon over FMN's",
        "over FMN's, unrounded",
        "unbroken at 16/255, by us and by FMN",
    )
    note = f"{len(plan.items)} images. {hardware(plan.model.device)}."
    write_table("benchmarks.md", "attack fmn", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
