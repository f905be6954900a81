"""The parts of timm's networks, and of ours, which have the same parts under the same names.

It does not import timm, which takes seconds. `timm_models` and `timm_weights` open timm's models.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.models.base import Logits, TokenLayout, Tokens
from vitdemo.models.classifier import Classifier
from vitdemo.models.hooks import input_and_logits, output_and_logits
from vitdemo.models.preprocess import Pixels, Preprocess

# These have a ViT's parts, but their blocks have no single map of attention among the tokens.
OTHER_ATTENTION = (".cait", ".convit", ".xcit")


class TimmClassifier(Classifier):
    def __init__(
        self, name: str, network: Any, preprocess: Preprocess, labels: Sequence[str]
    ) -> None:
        super().__init__(name, network, preprocess, labels)
        self.layout = _layout(network)
        self.channels_last = getattr(network, "output_fmt", None) == "NHWC"

    def set_size(self, size: tuple[int, int]) -> None:
        """A CNN takes any size, and timm resamples a ViT's position embeddings."""
        if hasattr(self.network, "set_input_size"):
            self.network.set_input_size(img_size=size)
        elif hasattr(self.network, "patch_embed"):
            super().set_size(size)
        self.layout = _layout(self.network)

    @property
    def blocks(self) -> Any:
        return self.network.blocks

    def read_out(self, tokens: Tokens) -> Logits:
        return self.as_logits(self.network.forward_head(self.network.norm(tokens)))

    @cached_property
    def has_feature_map(self) -> bool:  # type: ignore[override]
        """Not if the head reads several grids, or a class token and not the last patches."""
        if self.layout:
            return True
        if any("cls_token" in name for name, _ in self.network.named_parameters()):
            return False
        return isinstance(self.network.forward_features(self.normalise(self.noise())), Tensor)

    def feature_map(self, pixels: Pixels) -> tuple[Tensor, Logits]:
        if self.layout:
            last = self.blocks[-1]
            if getattr(last, "post_norm", False) or not hasattr(last, "norm1"):
                return input_and_logits(self, last, pixels)
            return output_and_logits(self, last.norm1, pixels)
        features = self.network.forward_features(self.normalise(pixels))
        if features.ndim == 3:  # tokens with no global attention: the patches come last
            side = math.isqrt(features.shape[1])
            prefix, patches = features.split([features.shape[1] - side**2, side**2], dim=1)
            grid = patches.mT.unflatten(2, (side, side))
            features = torch.cat([prefix, grid.flatten(2).mT], dim=1)
        else:
            grid = features.permute(0, 3, 1, 2) if self.channels_last else features
            features = grid.permute(0, 2, 3, 1) if self.channels_last else grid
        return grid, self.as_logits(self.network.forward_head(features))

    @property
    def has_cls(self) -> bool:
        return getattr(self.network, "cls_token", None) is not None

    @property
    def position_embeddings(self) -> Float[Tensor, "1 tokens width"] | None:
        """Those that are learned and added to the tokens."""
        positions = getattr(self.network, "pos_embed", None)
        return positions if isinstance(positions, Tensor) else None

    @property
    def has_relative_positions(self) -> bool:
        return getattr(self.network, "rope", None) is not None or any(
            "relative_position" in name or "rel_pos" in name for name in self.network.state_dict()
        )

    @property
    def patch_filters(self) -> Float[Tensor, "width channels p p"] | None:
        """The projection from a patch to a token. None for a convolutional stem."""
        embedding = self.network.patch_embed
        weight = getattr(getattr(embedding, "proj", None), "weight", None)
        shape = (self.preprocess.channels, *embedding.patch_size)
        if weight is None or weight[0].numel() != math.prod(shape):
            return None
        return weight.reshape(-1, *shape)


def _layout(network: Any) -> TokenLayout | None:
    parts = ("patch_embed", "blocks", "norm", "num_prefix_tokens")
    if not all(hasattr(network, part) for part in parts):
        return None
    if any(type(block).__module__.endswith(OTHER_ATTENTION) for block in network.blocks):
        return None
    grid, prefix = tuple(network.patch_embed.grid_size), network.num_prefix_tokens
    register_tokens = getattr(network, "reg_token", None)
    registers = 0 if register_tokens is None else register_tokens.shape[1]
    layout = partial(TokenLayout, grid, prefix, registers=registers)
    if getattr(network, "attn_pool", None) is not None:
        return layout("attention")
    if network.global_pool == "token":
        return layout("token", 2 if hasattr(network, "head_dist") else 1)
    return layout("mean")
