"""The baseline: six convolutional layers, about 4.8M parameters."""

from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn

CHANNELS = (3, 32, 64, 128, 256, 512, 704)

Grid = Float[Tensor, "batch channels h w"]


def _layer(inputs: int, outputs: int, *, pool: bool) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.MaxPool2d(2, ceil_mode=True) if pool else nn.Identity(),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class CNN(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        # Four halvings leave a grid that is still fine enough for Grad-CAM.
        self.blocks = nn.Sequential(
            *(_layer(*pair, pool=index < 4) for index, pair in enumerate(pairwise(CHANNELS)))
        )
        self.reset_classifier(classes)

    def reset_classifier(self, classes: int) -> None:
        self.head = nn.Linear(CHANNELS[-1], classes)

    def get_classifier(self) -> nn.Module:
        return self.head

    def forward_features(self, images: Grid) -> Grid:
        # With channels last, convolution and pooling run twice as fast. But before torch 2.13,
        # batch norm on Apple's GPU has wrong gradients in that layout (pytorch#175189).
        layout = torch.contiguous_format if images.is_mps else torch.channels_last
        return self.blocks(images.contiguous(memory_format=layout))

    def forward_head(self, features: Grid, pre_logits: bool = False) -> Tensor:
        pooled = features.mean((2, 3))
        return pooled if pre_logits else self.head(pooled)

    def forward(self, images: Grid) -> Float[Tensor, "batch classes"]:
        return self.forward_head(self.forward_features(images))
