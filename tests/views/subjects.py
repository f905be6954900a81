"""The models and small images from which the stored messages are made."""

from functools import cache

import vitdemo
from vitdemo.data.samples import CIFAR10, PHOTOS

CAPTIONER = "flickr8k-resnet50-transformer"
SHIP = vitdemo.open_image(CIFAR10 / "ship/01.png")
CAT = vitdemo.open_image(PHOTOS["cat"]).resize((72, 48))


@cache
def model(name="cifar10-vit"):
    return vitdemo.load(name, device="cpu")
