"""Attacked images that survive being saved.

A file holds whole levels, so a change of under 1/255 rounds away. Here a sweep's change is fitted
to the 8-bit grid, and judged on the decoded file, through the preprocessing that any upload gets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain

import torch
from PIL import Image

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.norms import NORMS, TINY
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.pgd import pgd
from vitdemo.attacks.plan import Item, Plan
from vitdemo.attacks.runner import Runner
from vitdemo.data.images import to_image, to_pixels
from vitdemo.models.hardware import answers_to
from vitdemo.models.preprocess import Pixels

SCORED_EVERY = 5  # steps
JPEG_QUALITY = 90


@dataclass(frozen=True)
class AttackedFile:
    png: bytes
    epsilon: float
    predicted: int
    survives_jpeg: bool


class ImageFile:
    """An item as a file. The margins that a crop removes stay, or loading would crop it twice."""

    def __init__(self, plan: Plan, item: Item) -> None:
        self.model, preprocess, image = plan.model, plan.model.preprocess, plan.image(item)
        self.frame = frame = image if plan.native else preprocess.resized(image)
        self.box = (0, 0, *frame.size) if plan.native else preprocess.crop_box(*frame.size[::-1])
        self.clean = to_pixels(frame.crop(self.box), preprocess.channels)[None].to(
            self.model.device
        )

    def encoded(self, attacked: Pixels, kind: str = "PNG") -> bytes:
        picture = self.frame.copy()
        picture.paste(to_image(attacked[0]), self.box)
        picture.save(file := BytesIO(), kind, quality=JPEG_QUALITY)
        return file.getvalue()

    def predicted(self, file: bytes) -> int:
        return int(answers_to(self.model, self.model.view(Image.open(BytesIO(file)))))


def attack_file(
    plan: Plan, item: Item, outcome: Outcome, runner: Runner
) -> Iterator[AttackedFile | None]:
    """None after each try that fails, then the file at the smallest budget that works, if any.

    The change is stretched to each budget. If it is PGD's and that is not enough, PGD goes on.
    """
    if not (index := outcome.breaks_at):
        return
    settings, norm, image = plan.settings, NORMS[plan.settings.norm], ImageFile(plan, item)
    clean, classes = image.clean, torch.tensor([item.target], device=runner.device)
    change = outcome.change_like(clean)
    direction = change / norm.size(change).clamp(min=TINY)
    steps = 0 if ATTACKS[settings.attack].is_baseline else 2 * SCORED_EVERY

    def fools(predicted: int) -> bool:
        return predicted != item.target if plan.goal is None else predicted == plan.goal

    for epsilon in norm.file_epsilons(*settings.epsilons[index - 1 : index + 1]):
        radius = norm.radius(float(epsilon))
        start = norm.project(clean + radius * direction, clean, radius)
        walk = pgd(runner.fast, clean, classes, radius=radius, steps=steps, norm=norm, start=start)
        for step, attacked in enumerate(chain([start], walk)):
            if step % SCORED_EVERY == 0:
                png = image.encoded(rounded := norm.to_levels(attacked, clean, radius))
                if fools(predicted := image.predicted(png)):
                    survives = fools(image.predicted(image.encoded(rounded, "JPEG")))
                    yield AttackedFile(png, epsilon, predicted, survives)
                    return
            yield None
