"""The stored messages of `fool`'s views, for `renew.py`."""

from dataclasses import replace

import vitdemo
from tests.views.subjects import CAPTIONER, CAT, model
from vitdemo.data.samples import CIFAR10, PHOTOS

SMALL_CAT = CIFAR10 / "cat/00.png"
CORNER = (0, 0, 32, 32)


def dictation():
    """With a corner of its images, so that the file stays small."""
    message = vitdemo.fool(model(CAPTIONER), CAT, "a dog runs")._message()
    return replace(
        message, clean=message.clean.crop(CORNER), attacked=message.attacked.crop(CORNER)
    )


MESSAGES = {
    "dictation": dictation,
    "fooled": lambda: vitdemo.fool(model(), SMALL_CAT, "truck")._message(),
    "hijack": lambda: vitdemo.fool(model(), PHOTOS["cat"], patch=(3, 4))._message(),
}
