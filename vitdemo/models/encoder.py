"""Any image model as a captioner's encoder."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.adapters.transformers_zero_shot import TransformersZeroShot
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.preprocess import Pixels, Preprocess

# A summary of the whole image, then the cells of a square grid in reading order.
Features = Float[Tensor, "images 1+cells channels"]


class Encoder(nn.Module):
    def __init__(self, base: Model, side: int) -> None:
        super().__init__()
        if not isinstance(base, TimmClassifier | TransformersZeroShot):
            choices = "a timm model, a ViT, DINOv2, CLIP or SigLIP"
            raise InputError(f"{base.name} cannot be an encoder: choose {choices}.")
        self.network: Any = base.network
        self.is_tower = isinstance(base, TransformersZeroShot)
        self.channels_last = isinstance(base, TimmClassifier) and base.channels_last
        self.layout, self.side = base.layout, side
        self.preprocess = _squashing(base)
        self.register_buffer("mean", base.mean, persistent=False)
        self.register_buffer("std", base.std, persistent=False)

    def forward(self, pixels: Pixels) -> Features:
        normalised = (pixels - self.get_buffer("mean")) / self.get_buffer("std")
        normalised = normalised.flip(1) if self.preprocess.bgr else normalised
        # It is faster in a CNN. On Apple's GPU before torch 2.13, it spoils batch norm's gradients.
        if not normalised.is_mps:
            normalised = normalised.contiguous(memory_format=torch.channels_last)
        if self.is_tower:
            output = self.network(normalised)
            summary = output.pooler_output
            grid = self._as_grid(output.last_hidden_state)
        else:
            found = self.network.forward_features(normalised)
            grid = self._as_grid(found)
            has_cls = self.layout and self.layout.pooling == "token"
            summary = found[:, 0] if has_cls else grid.mean((2, 3))
        pooled = grid.cpu() if grid.is_mps else grid  # Apple's GPU pools only by whole factors
        cells = F.adaptive_avg_pool2d(pooled, self.side).to(grid.device).flatten(2).mT
        features = torch.cat([summary[:, None], cells], dim=1).float()
        return F.layer_norm(features, features.shape[-1:])  # encoders differ widely in scale

    def _as_grid(self, found: Tensor) -> Float[Tensor, "batch channels h w"]:
        if found.ndim == 3:
            rows, columns = self.layout.grid if self.layout else (math.isqrt(found.shape[1]),) * 2
            return found[:, -rows * columns :].mT.unflatten(2, (rows, columns))
        return found.permute(0, 3, 1, 2) if self.channels_last else found


def _squashing(base: ImageModel) -> Preprocess:
    """A caption may speak of the photo's edges, so none are cropped away."""
    own = base.preprocess
    return Preprocess(own.size, own.size, False, own.mean, own.std, own.interpolation, bgr=own.bgr)
