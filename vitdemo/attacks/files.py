"""Attacked images that survive being saved.

A file holds whole levels, so a change of under 1/255 rounds away. These attacks work on the 8-bit
grid, and are judged on the decoded file, through the preprocessing that any upload gets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO

import torch
from PIL import Image

from vitdemo.attacks.norms import LINF
from vitdemo.attacks.pgd import pgd
from vitdemo.data.images import to_image, to_pixels
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import fast_forward

ALWAYS_TRIED = 16  # whole epsilons up to this
SCORED_EVERY = 5  # steps
JPEG_QUALITY = 90


@dataclass(frozen=True)
class AttackedFile:
    png: bytes
    epsilon: int
    predicted: int
    survives_jpeg: bool


def attack_file(
    model: ImageModel,
    image: Image.Image,
    label: int,
    *,
    native: bool,
    targeted: bool = False,
    between: tuple[int, int] = (1, ALWAYS_TRIED),
) -> Iterator[AttackedFile | None]:
    """None after each step that did not succeed, then the file at the smallest whole epsilon.

    The smallest is expected to lie `between` two epsilons.
    """
    # The margins that the crop removes stay in the file, so that loading it does not crop twice.
    frame = image if native else model.preprocess.resized(image)
    box = (0, 0, *frame.size) if native else model.preprocess.crop_box(frame.height, frame.width)
    clean = to_pixels(frame.crop(box), model.preprocess.channels)[None].to(model.device)
    classes, forward = torch.tensor([label], device=model.device), fast_forward(model)

    def score(file: BytesIO) -> tuple[int, bool]:
        with torch.no_grad():
            predicted = int(model(model.view(Image.open(file))).argmax())
        return predicted, (predicted == label) == targeted

    attacked = clean
    for epsilon in range(between[0], max(between[1], ALWAYS_TRIED) + 1):
        radius = LINF.radius(float(epsilon))
        walk = pgd(forward, clean, classes, radius=radius, targeted=targeted, start=attacked)
        for step, attacked in enumerate(walk, 1):
            if step % SCORED_EVERY == 0:
                picture = frame.copy()
                picture.paste(to_image(attacked[0]), box)
                png, jpeg = BytesIO(), BytesIO()
                picture.save(png, "PNG")
                predicted, fooled = score(png)
                if fooled:
                    picture.save(jpeg, "JPEG", quality=JPEG_QUALITY)
                    yield AttackedFile(png.getvalue(), epsilon, predicted, score(jpeg)[1])
                    return
            yield None
