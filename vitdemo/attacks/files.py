"""Attacked images that survive being saved.

A file holds whole levels, so a perturbation of under 1/255 rounds away. Here a sweep's is fitted
to the 8-bit grid, and judged on the decoded file, through the preprocessing that any upload gets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain

import torch
from PIL import Image

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.pgd import MOMENTUM, TINY, PerImage, cosine_steps, pgd
from vitdemo.attacks.plan import Item, Plan, attacked_pixels
from vitdemo.attacks.runner import Runner
from vitdemo.data.images import to_image, to_pixels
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

    def __init__(self, plan: Plan, item: Item, runner: Runner) -> None:
        self.plan = plan
        self.runner = runner
        self.classes = torch.tensor([item.target], device=runner.device)
        preprocess, image = plan.model.preprocess, plan.image(item)
        if plan.native:
            self.frame, self.box = image, (0, 0, *image.size)
        else:
            self.frame = preprocess.resized(image)
            self.box = preprocess.crop_box(self.frame.height, self.frame.width)
        seen = to_pixels(self.frame.crop(self.box), preprocess.channels)
        self.clean = seen[None].to(runner.device)

    def encoded(self, attacked: Pixels, kind: str = "PNG") -> bytes:
        picture = self.frame.copy()
        picture.paste(to_image(attacked[0]), self.box)
        picture.save(file := BytesIO(), kind, quality=JPEG_QUALITY)
        return file.getvalue()

    def score(self, file: bytes) -> tuple[int, float]:
        """The prediction on the file, and the share of draws on which the attack fails."""
        image, model = Image.open(BytesIO(file)), self.plan.model
        # A defence works on the pixels as they were attacked.
        as_it_is = self.plan.native and self.plan.defence is not None
        pixels = attacked_pixels(model, image, native=as_it_is)[None].to(self.runner.device)
        predicted, robust = self.runner.score(pixels, self.classes, seed=self.plan.settings.seed)
        return int(predicted), float(robust)


def attack_file(
    plan: Plan, item: Item, outcome: Outcome, runner: Runner
) -> Iterator[AttackedFile | None]:
    """None after each try that fails, then the file at the smallest budget that works, if any.

    The perturbation is stretched to each budget. If it is PGD's and is not enough, PGD goes on.
    """
    index, settings = outcome.breaks_at, plan.settings
    if not index:
        return
    norm, file = NORMS[settings.norm], ImageFile(plan, item, runner)
    clean, goal = file.clean, runner.goal(file.classes)
    perturbation = outcome.perturbation(index, clean)
    direction = perturbation / norm.ball.size(perturbation).clamp(min=TINY)
    step_sizes = cosine_steps(0 if ATTACKS[settings.attack].is_baseline else 2 * SCORED_EVERY)

    def loss(pixels: Pixels) -> PerImage:
        return goal.loss(runner.fast(pixels))

    for epsilon in norm.file_epsilons(settings.epsilons[index - 1], settings.epsilons[index]):
        radius = norm.radius(float(epsilon))
        ball = norm.ball(radius)
        start = ball.project(clean + radius * direction, clean)
        walk = pgd(loss, clean, ball, step_sizes, start=start, momentum=MOMENTUM)
        for step, adversarial in enumerate(chain([start], walk)):
            if step % SCORED_EVERY == 0:
                rounded = norm.to_8_bits(adversarial, clean, radius)
                png = file.encoded(rounded)
                predicted, robust = file.score(png)
                if robust < 0.5:
                    _, robust_as_jpeg = file.score(file.encoded(rounded, "JPEG"))
                    yield AttackedFile(png, epsilon, predicted, survives_jpeg=robust_as_jpeg < 0.5)
                    return
            yield None
