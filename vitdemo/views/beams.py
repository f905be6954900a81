"""A beam search, step by step."""

from dataclasses import dataclass
from typing import Self

from PIL import Image

from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.tree import Caption, Node, Tree

PHOTO_SIDE = 448


@dataclass(frozen=True)
class Beams:
    model: str
    photo: Image.Image
    width: int
    penalty: float
    steps: tuple[tuple[Node, ...], ...]
    captions: tuple[Caption, ...]  # the best first
    forced: int  # how many of the first steps had no choice

    @classmethod
    def of(cls, model_name: str, photo: Image.Image, tree: Tree, settings: BeamSettings) -> Self:
        small = photo.copy()
        small.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
        search = (settings.width, settings.length_penalty, tree.steps, tree.captions, tree.forced)
        return cls(model_name, small, *search)
