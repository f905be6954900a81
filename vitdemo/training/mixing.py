"""Training on two images in one: mixup (Zhang et al. 2018) and CutMix (Yun et al. 2019).

Partners come from the whole set and not from the batch, so several processes mix as one does.
"""

from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from vitdemo.models.preprocess import Pixels


class Mixing(NamedTuple):
    """For each image: its partner, how much of it comes in, and whether as a strip or a blend."""

    partners: Int[Tensor, " rows"]
    amounts: Float[Tensor, " rows"]
    strips: Bool[Tensor, " rows"]

    @classmethod
    def draw(cls, count: int, share: float, generator: torch.Generator) -> Self:
        """`share` of the images take in a partner, which fills up to half of them."""
        chosen, amounts, kinds = torch.rand(3, count, generator=generator)
        partners = torch.randperm(count, generator=generator)
        return cls(partners, (chosen < share) * amounts / 2, kinds < 0.5)

    def apply(
        self, rows: Int[Tensor, " rows"], own: Pixels, others: Pixels
    ) -> tuple[Pixels, Float[Tensor, " rows"]]:
        """The mixed images, and the part of each that is its partner's."""
        width = own.shape[-1]
        amounts = self.amounts[rows, None]
        in_strip = torch.arange(width) < (amounts * width).floor()
        columns = torch.where(self.strips[rows, None], in_strip, amounts).to(own)
        return own.lerp(others, columns[:, None, None]), columns.mean(1)
