"""The convolution that LocalViT (Li et al. 2021) puts inside each MLP."""

import torch.nn.functional as F
from torch import nn

from vitdemo.models.base import Tokens


class DepthwiseMix(nn.Module):
    """Adds to each patch a 3 x 3 filter of its neighbours. CLS has none, and passes through."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.conv = nn.Conv2d(width, width, 3, padding=1, groups=width)

    def forward(self, tokens: Tokens) -> Tokens:
        grid = tokens[:, 1:].unflatten(1, (self.side, self.side)).contiguous().permute(0, 3, 1, 2)
        neighbours = self.conv(grid).permute(0, 2, 3, 1).flatten(1, 2)
        return tokens + F.pad(neighbours, (0, 0, 1, 0))
