"""The attack on one image: a PGD run at every epsilon, and a file that keeps the attack."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from PIL import Image
from torch import Tensor

from vitdemo.attacks.files import AttackedFile, attack_file
from vitdemo.attacks.norms import LINF
from vitdemo.attacks.pgd import pgd
from vitdemo.attacks.plan import attacked_pixels, check_attackable, is_native
from vitdemo.attacks.settings import EPSILONS, Resolution
from vitdemo.data.images import size_of, to_image
from vitdemo.explanations.last_attention import last_attention
from vitdemo.explanations.trace import trace
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import fast_forward
from vitdemo.models.labels import class_index
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.preprocess import Pixels
from vitdemo.models.zero_shot import ZeroShot


@dataclass(frozen=True)
class Frame:
    attacked: Image.Image
    perturbation: Image.Image  # grey is no change; black and white are minus and plus epsilon
    view: Image.Image  # what the attention map lies on
    attention: Tensor | None
    top: tuple[Prediction, ...]
    distance: float  # in epsilon's unit


@dataclass(frozen=True)
class Closeup:
    model: str
    labels: tuple[str, ...]
    epsilons: tuple[float, ...]
    goal: int  # the class to leave or, if `targeted`, to reach
    targeted: bool
    frames: tuple[Frame | None, ...]
    file: AttackedFile | None = None
    file_sought: bool = False


def closeup(
    model: ImageModel,
    image: Image.Image,
    *,
    truth: int | None = None,
    become: str | None = None,
    first: int = 1,
    resolution: Resolution | None = None,
) -> Iterator[Closeup]:
    """Outwards from the epsilon at index `first`, then a file. `truth` defaults to the answer."""
    is_new = become and become.casefold() not in map(str.casefold, model.labels)
    if become and is_new and isinstance(model, ZeroShot) and model.labels:
        model = model.with_labels((*model.labels, become))
    check_attackable(model)
    native = is_native(model, [size_of(image)], resolution)
    clean = attacked_pixels(model, image, native=native)[None].to(model.device)
    frames: list[Frame | None] = [None] * len(EPSILONS)
    frames[0] = before = _frame(model, clean, clean, 0)
    truth = before.top[0].index if truth is None else truth
    goal, targeted = class_index(model, become) if become else truth, bool(become)
    result = Closeup(model.name, model.labels, EPSILONS, goal, targeted, tuple(frames))
    yield result

    forward, classes = fast_forward(model), torch.tensor([goal], device=model.device)
    for index in sorted(range(1, len(EPSILONS)), key=lambda index: abs(index - first)):
        radius, attacked = LINF.radius(EPSILONS[index]), clean
        for attacked in pgd(forward, clean, classes, radius=radius, targeted=targeted):  # noqa: B007
            yield result
        frames[index] = _frame(model, clean, attacked, radius)
        result = replace(result, frames=tuple(frames))
        yield result
    for file in attack_file(model, image, goal, native=native, targeted=targeted):
        yield replace(result, file=file) if file else result
    yield replace(result, file=file, file_sought=True)


@torch.no_grad()
def _frame(model: ImageModel, clean: Pixels, attacked: Pixels, radius: float) -> Frame:
    traced = trace(model, attacked) if model.layout else None
    return Frame(
        attacked=to_image(attacked[0]),
        perturbation=to_image(0.5 + (attacked - clean)[0] / (2 * radius or 1)),
        view=to_image(model.preprocess.fit(attacked)[0]),
        attention=last_attention(traced).cpu() if traced else None,
        top=top_predictions(model, traced.logits if traced else model(attacked)),
        distance=LINF.size(attacked - clean).item() / LINF.unit,
    )
