"""Other libraries' PGD, on our model as it is. Each gives which images it has fooled."""

import torch
from torch import Tensor

from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.plan import Plan
from vitdemo.models.base import ImageModel

STEPS = {"linf": 10, "l2": 20}


def with_foolbox(
    model: ImageModel, pixels: Tensor, classes: Tensor, epsilon: float, norm: str
) -> Tensor:
    """Madry's step of 2.5 epsilons in all, from a random start."""
    import foolbox

    kind = {"linf": foolbox.attacks.LinfPGD, "l2": foolbox.attacks.L2PGD}[norm]
    wrapped = foolbox.PyTorchModel(model, bounds=(0, 1), device=model.device)
    attack = kind(steps=STEPS[norm], rel_stepsize=2.5 / STEPS[norm])
    return attack(wrapped, pixels, classes, epsilons=NORMS[norm].radius(epsilon))[2]


def with_torchattacks(
    model: ImageModel, pixels: Tensor, classes: Tensor, epsilon: float, norm: str
) -> Tensor:
    import torchattacks

    radius, kind = NORMS[norm].radius(epsilon), {"linf": "PGD", "l2": "PGDL2"}[norm]
    steps = STEPS[norm]
    attack = vars(torchattacks)[kind](model, eps=radius, alpha=2.5 * radius / steps, steps=steps)
    return model(attack(pixels, classes)).argmax(1) != classes


def tensors_of(plan: Plan) -> tuple[Tensor, Tensor]:
    device = plan.model.device
    pixels = torch.stack([plan.pixels(item) for item in plan.items]).to(device)
    return pixels, torch.tensor([item.target for item in plan.items], device=device)
