"""The curve: our sweep beside foolbox, torchattacks, and a PGD that skips broken images.

    make peers
    python -m benchmarks.attack DATA --model siglip-b16 --limit 20

The peers run PGD-10 with a step of epsilon/4 at each epsilon, on the same frozen model object.
"""

import time
from collections.abc import Callable

import foolbox
import torch
import torchattacks
import typer
from torch import Tensor

from demos.publish import hardware, write_table
from vitdemo import load
from vitdemo.attacks.plan import attack_set, plan_attack
from vitdemo.attacks.settings import EPSILONS, AttackSettings
from vitdemo.data.labelled import open_set
from vitdemo.evaluation.robustness import robustness_curve
from vitdemo.models.base import ImageModel
from vitdemo.progress import finish

STEPS = 10
# Which of these images are fooled at this epsilon.
Peer = Callable[[ImageModel, Tensor, Tensor, float], Tensor]


def with_foolbox(model: ImageModel, pixels: Tensor, classes: Tensor, epsilon: float) -> Tensor:
    wrapped = foolbox.PyTorchModel(model, bounds=(0, 1), device=model.device)
    attack = foolbox.attacks.LinfPGD(steps=STEPS, rel_stepsize=0.25)
    return attack(wrapped, pixels, classes, epsilons=epsilon / 255)[2]


def with_torchattacks(model: ImageModel, pixels: Tensor, classes: Tensor, epsilon: float) -> Tensor:
    attack = torchattacks.PGD(model, eps=epsilon / 255, alpha=epsilon / 255 / 4, steps=STEPS)
    return model(attack(pixels, classes)).argmax(1) != classes


def peer_curve(
    peer: Peer, model: ImageModel, pixels: Tensor, classes: Tensor, batch: int, *, skip: bool
) -> tuple[list[int], int]:
    """The images standing at each epsilon, and the gradients spent."""
    torch.manual_seed(0)
    right = torch.cat([model(each).argmax(1) for each in pixels.split(batch)]) == classes
    standing, gradients = [int(right.sum())], 0
    for epsilon in EPSILONS[1:]:
        rows = right.nonzero()[:, 0] if skip else torch.arange(len(pixels))
        for part in filter(len, rows.split(batch)):
            right[part] = ~peer(model, pixels[part], classes[part], epsilon)
        standing.append(int(right.sum()))
        gradients += STEPS * len(rows)
    return standing, gradients


def main(
    data: str, model: str = "cifar10-vit", limit: int = 500, batch: int = 25, full: bool = True
) -> None:
    """`batch` is the peers' batch size: give the one at which they are fastest.

    `--no-full` leaves out the two peers that attack every image at every rung.
    """
    images = open_set(data).sample(limit)
    plan = plan_attack(load(model), images, AttackSettings())
    loaded = plan.model
    pixels = torch.stack([plan.pixels(item) for item in plan.items]).to(loaded.device)
    classes = torch.tensor([item.target for item in plan.items], device=loaded.device)
    loaded(pixels[:1])  # the first call pays for start-up, which is nobody's attack

    def sweep() -> tuple[list[int], int]:
        outcomes = finish(attack_set(plan)).outcomes
        standing = [point.right for point in robustness_curve(outcomes, EPSILONS)]
        return standing, sum(outcome.gradients for outcome in outcomes)

    def by(peer: Peer, *, skip: bool = False) -> Callable[[], tuple[list[int], int]]:
        return lambda: peer_curve(peer, loaded, pixels, classes, batch, skip=skip)

    runs = {"vitdemo": sweep}
    if full:
        runs |= {"torchattacks": by(with_torchattacks), "foolbox": by(with_foolbox)}
    runs["torchattacks, skipping broken images"] = by(with_torchattacks, skip=True)
    columns = [f"1/{1 / e:g}" if 0 < e < 1 else f"{e:g}" for e in EPSILONS]
    header = ("", "seconds", "gradients", *columns)
    note = f"`{model}`, {len(pixels)} images at {plan.resolution}. {hardware(loaded.device)}."
    rows = []
    for name, run in runs.items():
        started = time.perf_counter()
        standing, gradients = run()
        seconds = time.perf_counter() - started
        rows.append((name, f"{seconds:,.1f}", f"{gradients / len(pixels):.1f}", *standing))
        print(*rows[-1], flush=True)
        # Row by row, as one peer can take half an hour.
        write_table("benchmarks.md", f"attack {model}", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
