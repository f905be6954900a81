"""The small interface through which beam search drives any captioner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jaxtyping import Float, Int
from PIL import Image
from torch import Tensor

from vitdemo.models.base import Model

Rows = Int[Tensor, " rows"]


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

    def start(
        self, images: Sequence[Image.Image], *, maps: bool = False
    ) -> tuple[NextToken, Advance]:
        """What comes first for each image, and the function that carries on from there."""
        raise NotImplementedError

    def text(self, tokens: Sequence[int]) -> str:
        raise NotImplementedError

    def tokens(self, text: str) -> list[int]:
        """The tokens with which a caption would begin, to say `text`."""
        raise NotImplementedError
