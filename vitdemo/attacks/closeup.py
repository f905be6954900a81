"""The attack on single images: a real PGD run at every rung, and files that keep the attack."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from vitdemo.api.models import ModelRef, image_model, kind_of
from vitdemo.attacks.files import AttackedFile, attack_file
from vitdemo.attacks.outcome import LADDER
from vitdemo.attacks.pgd import pgd_steps
from vitdemo.attacks.plan import Item, Plan, Resolution, Sweep, attacked_pixels, is_small
from vitdemo.data.images import open_image, to_image
from vitdemo.data.tables import as_text
from vitdemo.errors import InputError
from vitdemo.explanations.heads import last_attention
from vitdemo.explanations.trace import trace
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import fast_forward
from vitdemo.models.labels import class_index
from vitdemo.models.predictions import Guess, top_guesses
from vitdemo.models.preprocess import Pixels
from vitdemo.progress import finish

COLUMNS = (
    *("file", "label", "breaking_epsilon", "predicted"),
    *("png", "png_epsilon", "png_predicted", "survives_jpeg"),
)


@dataclass(frozen=True)
class Frame:
    attacked: Image.Image
    perturbation: Image.Image  # grey is no change; black and white are minus and plus epsilon
    view: Image.Image  # what the attention map lies on
    attention: Tensor | None
    top: tuple[Guess, ...]
    distance: float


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
    ref: ModelRef,
    image: Image.Image,
    *,
    truth: int | None = None,
    become: str | None = None,
    first_rung: int = 1,
    resolution: Resolution | None = None,
    steps: int = 10,
) -> Iterator[Closeup]:
    """The rungs nearest `first_rung` first, then a file. With no `truth`, the model's answer is."""
    takes_any = kind_of(ref) == "zero-shot"
    if (
        become
        and takes_any
        and ref.labels
        and become.casefold() not in map(str.casefold, ref.labels)
    ):
        ref = ref.labelled((*ref.labels, become))
    model = image_model(ref)
    if len(model.labels) < 2:
        raise InputError("An attack needs at least two labels, so that the model can be wrong.")
    small = is_small(model, (image.height, image.width))
    native = resolution == "native" or (resolution is None and small)
    clean = attacked_pixels(model, image, native=native)[None].to(model.device)
    frames: list[Frame | None] = [None] * len(LADDER)
    frames[0] = first = _frame(model, clean, clean, 0)
    goal = class_index(model, become) if become else first.top[0].index if truth is None else truth
    result = Closeup(model.name, model.labels, LADDER, goal, bool(become), tuple(frames))
    yield result

    forward, classes = fast_forward(model), torch.tensor([goal], device=model.device)
    for rung in sorted(range(1, len(LADDER)), key=lambda rung: abs(rung - first_rung)):
        epsilon, attacked = LADDER[rung], clean
        for attacked in pgd_steps(  # noqa: B007
            forward, clean, classes, epsilon=epsilon, steps=steps, targeted=result.targeted
        ):
            yield result
        frames[rung] = _frame(model, clean, attacked, epsilon)
        result = replace(result, frames=tuple(frames))
        yield result
    for file in attack_file(model, image, goal, native=native, targeted=result.targeted):
        yield replace(result, file=file) if file else result
    yield replace(result, file=file, file_sought=True)


@torch.no_grad()
def _frame(model: ImageModel, clean: Pixels, attacked: Pixels, epsilon: float) -> Frame:
    seen = trace(model, attacked) if model.layout else None
    change = 255 * (attacked - clean)[0]
    return Frame(
        attacked=to_image(attacked[0]),
        perturbation=to_image(0.5 + change / (2 * epsilon or 1)),
        view=to_image(model.preprocess.fit(attacked)[0]),
        attention=last_attention(seen).cpu() if seen else None,
        top=top_guesses(model, seen.logits if seen else model(attacked)),
        distance=change.abs().max().item(),
    )


def save_attacked(plan: Plan, sweep: Sweep, folder: Path) -> Iterator[int]:
    """Writes a PNG of each image that the attack broke, and `breaking.csv` for all of them."""
    model, epsilons = image_model(plan.ref), plan.settings.epsilons
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "breaking.csv").open("w", newline="", encoding="utf-8") as table:
        writer = csv.writer(table)
        writer.writerow(COLUMNS)
        for count, (item, outcome) in enumerate(zip(plan.items, sweep.outcomes, strict=True), 1):
            rung = outcome.breaking_rung
            row: list[object] = [item.name, model.labels[item.target]]
            if rung is not None:
                row += [f"{epsilons[rung]:g}", model.labels[outcome.predictions[rung] or 0]]
            if rung:
                least = math.floor(epsilons[rung - 1]) + 1
                image = open_image(item.path)
                if file := finish(
                    attack_file(model, image, item.target, native=plan.native, least=least)
                ):
                    name = _png_name(item)
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(file.png)
                    row += [name, file.epsilon, model.labels[file.predicted], file.survives_jpeg]
            writer.writerow([*map(as_text, row), *[""] * (len(COLUMNS) - len(row))])
            yield count


def _png_name(item: Item) -> str:
    """In its class's folder. Only a PNG keeps its name, so a.jpg and a.png cannot collide."""
    folder = re.sub(r"^\.|[/\\:]", "_", item.label)  # a CSV's label may be any text
    name = f"{folder}/{item.name.removeprefix(f'{item.label}/')}"
    return name if name.endswith(".png") else f"{name}.png"
