"""A beam search, step by step."""

from dataclasses import dataclass
from typing import Self

from PIL import Image

from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.search import Stop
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
    forced: int  # how many of the first steps are the user's words
    rule: str  # what else was forced, in words
    stop: Stop | None  # None while the search goes on

    @classmethod
    def of(cls, model_name: str, photo: Image.Image, tree: Tree, settings: BeamSettings) -> Self:
        small = photo.copy()
        small.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
        return cls(model_name, small, settings.width, settings.length_penalty, **vars(tree))
