"""The small interface through which beam search drives any captioner."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from vitdemo.data.images import Picture
from vitdemo.errors import InputError
from vitdemo.models.base import Model
from vitdemo.models.preprocess import Pixels, Preprocess

Rows = Int[Tensor, " rows"]
Encodings = Float[Tensor, "images tokens width"]
NextLogits = Float[Tensor, "rows vocabulary"]
# Given the row that each new row continues, and its new token, the logits of the token after that.
Advance = Callable[[Rows, Rows], NextLogits]


@dataclass(frozen=True)
class ImageAttention:
    """Where the image is, among the attention maps that `logits_along` makes."""

    maps: slice  # those in which the caption attends to the image
    keys: slice  # the cells of a square grid, in reading order
    in_prompt: bool  # the image is a part of the text, and has no cross-attention of its own


# Blocks that attend to the words and then to the image, whose first token is a summary.
CROSS_ATTENTION = ImageAttention(maps=slice(1, None, 2), keys=slice(1, None), in_prompt=False)


class Captioner(Model):
    end_tokens: frozenset[int]
    preprocess: Preprocess  # it squashes the photo, as a caption may speak of its edges
    image_attention: ImageAttention | None = None  # None for an LSTM
    decoder_digest: str | None = None  # tells a language model from others, under any name
    batch_size = 8  # images that are decoded together
    max_length = math.inf  # of a caption, in tokens
    trained_on: str | None = None  # its record of training images; None where they are unknown

    def __init__(self) -> None:
        super().__init__()
        self.identity = object()  # which only a copy with the same weights shares

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def view(self, image: Picture) -> Float[Tensor, "1 3 h w"]:
        """A photo as this model sees it, in [0, 1]. One of the model's size is left as it is."""
        return self.preprocess.view(image)[None].to(self.device)

    def encode(self, pixels: Pixels) -> Encodings:
        """All that the decoder reads of pixels in [0, 1]. A gradient leads back to them."""
        raise NotImplementedError

    def encode_images(self, images: Sequence[Picture]) -> Encodings:
        return self.encode(torch.cat([self.view(image) for image in images]))

    def log_probabilities(
        self, encodings: Encodings, tokens: Sequence[int]
    ) -> Float[Tensor, "steps vocabulary"]:
        """Teacher forcing for one image: row i is of the token that follows `tokens[:i]`.

        So there is one row more than there are tokens, and the last is for the caption's end.
        """
        if len(tokens) >= self.max_length:
            raise InputError(
                f"{self.name} writes at most {self.max_length} tokens, and this caption makes "
                f"{len(tokens) + 1} with its end."
            )
        return self.logits_along(encodings, tokens).float().log_softmax(-1)

    def logits_along(
        self, encodings: Encodings, tokens: Sequence[int]
    ) -> Float[Tensor, "steps vocabulary"]:
        """The logits behind `log_probabilities`, from one pass of the decoder."""
        raise NotImplementedError

    def start(self, encodings: Encodings) -> tuple[NextLogits, Advance]:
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
