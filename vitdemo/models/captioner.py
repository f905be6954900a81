"""The small interface through which beam search drives any captioner."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jaxtyping import Float, Int
from PIL import Image
from torch import Tensor

from vitdemo.models.base import Model

Rows = Int[Tensor, " rows"]
Encodings = Float[Tensor, "images tokens width"]


@dataclass(frozen=True)
class NextToken:
    """For each row, the logits of its next token, and where the decoder looked to find them."""

    logits: Float[Tensor, "rows vocabulary"]
    attention: Float[Tensor, "rows h w"] | None = None  # over the whole photo


# Given the row that each new row continues, and its new token, what comes after that token.
Advance = Callable[[Rows, Rows], NextToken]


class Captioner(Model):
    end_tokens: frozenset[int]
    batch_size = 8  # images that are decoded together
    max_length = math.inf  # of a caption, in tokens

    def __init__(self) -> None:
        super().__init__()
        self.identity = object()  # which only a copy with the same weights shares

    def encode(self, images: Sequence[Image.Image]) -> Encodings:
        """All that the decoder reads of the images. No setting of the search changes it."""
        raise NotImplementedError

    def start(self, encodings: Encodings, *, maps: bool = False) -> tuple[NextToken, Advance]:
        """What comes first for each image, and the function that carries on from there."""
        raise NotImplementedError

    def allowed(self, said: Sequence[int]) -> frozenset[int] | None:
        """The only tokens that may follow, where a model must be held to a caption's form."""
        return None

    def rule(self, *, begun: bool) -> str:
        """What `allowed` enforces, as a sentence. `begun`: the user gave the first words."""
        return ""

    def text(self, tokens: Sequence[int]) -> str:
        raise NotImplementedError

    def tokens(self, text: str) -> list[int]:
        """The tokens with which a caption would begin, to say `text`."""
        raise NotImplementedError
