"""What a ViT has learned about patches and their places, and what happens without them."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.explanations.trace import Photo, require_layout
from vitdemo.models.base import Logits
from vitdemo.models.classifier import Classifier
from vitdemo.models.networks.vit import DepthwiseMix


def position_similarity(model: Classifier) -> Float[Tensor, "patches patches"] | None:
    """The cosine between each pair of patches' position embeddings, where the model has them."""
    positions = getattr(model.network, "pos_embed", None)
    if not isinstance(positions, Tensor):
        return None
    unit = F.normalize(positions[0, -require_layout(model).patches :], dim=1)
    return unit @ unit.T


def main_filters(model: Classifier, count: int = 24) -> Float[Tensor, "count 3 p p"] | None:
    """The principal components of the projection's filters, each stretched into [0, 1]."""
    embedding = model.network.patch_embed
    weight = getattr(getattr(embedding, "proj", None), "weight", None)
    if weight is None or weight[0].numel() != 3 * embedding.patch_size[0] * embedding.patch_size[1]:
        return None  # a convolutional stem
    filters = weight.flatten(1).cpu()
    components = torch.linalg.svd(filters - filters.mean(0), full_matrices=False).Vh[:count]
    stretched = 0.5 + components / (2 * components.abs().amax(1, keepdim=True))
    return stretched.unflatten(1, (3, *embedding.patch_size))


def why_no_experiments(model: Classifier) -> str | None:
    network = model.network
    if not model.labels:
        return f"{model.name} has no classifier, so there is no prediction to change."
    relative = getattr(network, "rope", None) is not None or any(
        "relative_position" in name or "rel_pos" in name for name in network.state_dict()
    )
    if relative or not isinstance(getattr(network, "pos_embed", None), Tensor):
        has = "rotary or relative positions" if relative else "none"
        return f"The experiments need learned absolute positions, and {model.name} has {has}."
    return None


def shuffle_patches(pixels: Photo, grid: tuple[int, int], order: Int[Tensor, " patches"]) -> Photo:
    """The photo with patch `order[i]` in place i."""
    size = pixels.shape[2], pixels.shape[3]
    patch = size[0] // grid[0], size[1] // grid[1]
    return F.fold(F.unfold(pixels, patch, stride=patch)[..., order], size, patch, stride=patch)


@torch.no_grad()
def altered_logits(
    model: Classifier, pixels: Photo, *, dropped: Sequence[int] = (), positions: bool = True
) -> Logits:
    """The logits with some patches' tokens left out of the sequence, or with no positions."""
    if reason := why_no_experiments(model):
        raise InputError(reason)
    layout, twin = require_layout(model), model.twin()
    gone = {layout.prefix + patch for patch in dropped}
    kept = [token for token in range(layout.tokens) if token not in gone]
    if len(kept) == layout.prefix:
        raise InputError("Every patch is painted away. Leave at least one.")
    if not positions:
        twin.network.pos_embed = nn.Parameter(torch.zeros_like(twin.network.pos_embed))

    def select(tokens: Tensor) -> Tensor:
        return tokens[:, kept]

    def spread(_layer: nn.Module, inputs: Any) -> Tensor:
        """A convolution needs the whole grid, so it gets zeros in the holes."""
        whole = inputs[0].new_zeros(1, layout.tokens, inputs[0].shape[-1])
        whole[:, kept] = inputs[0]
        return whole

    twin.blocks[0].register_forward_pre_hook(lambda _, inputs: (select(inputs[0]), *inputs[1:]))
    for layer in twin.modules():
        if isinstance(layer, DepthwiseMix):
            layer.register_forward_pre_hook(spread)
            layer.register_forward_hook(lambda _layer, _inputs, output: select(output))
    return twin(pixels)
