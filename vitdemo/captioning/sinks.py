"""Sinks in a caption's maps: cells of the image that draw attention whatever is being said."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

POPULAR = 5  # times an even share of a token's attention to the image


@dataclass(frozen=True)
class CaptionSinks:
    cells: tuple[int, ...] = ()
    share: float = 0.0  # of a token's attention to the image, on average

    @classmethod
    def of(cls, maps: Sequence[Tensor]) -> Self:
        """The cells that are popular both before anything is said and when all has been."""
        if len(maps) < 2:
            return cls()
        shares = torch.stack([each.flatten() / each.sum() for each in maps])
        found = shares[[0, -1]].amin(0) > POPULAR / shares.shape[1]
        return cls(tuple(found.nonzero()[:, 0].tolist()), shares[:, found].sum(1).mean().item())
