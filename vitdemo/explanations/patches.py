"""What a ViT has learned about patches and their places, and what happens without them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from PIL import Image
from torch import Tensor, nn

from vitdemo.data.images import to_image
from vitdemo.errors import InputError
from vitdemo.explanations.cells import keep_cells
from vitdemo.explanations.trace import require_layout
from vitdemo.explanations.traced_photo import is_unfamiliar, subject_of
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import ImageModel, Logits, shared_copy
from vitdemo.models.networks.depthwise import DepthwiseMix
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.preprocess import Framing, Pixels


def plain_vit(model: ImageModel) -> TimmClassifier:
    if not isinstance(model, TimmClassifier) or model.layout is None:
        raise InputError(
            f"The patch embedding of {model.name} is not in a known place. This view opens ViTs "
            "from timm, transformers and vitdemo. The Attention tab opens others too."
        )
    return model


@dataclass(frozen=True)
class Embedding:
    """How a ViT turns patches into tokens."""

    has_cls: bool
    position_similarity: Float[Tensor, "patches patches"] | None
    filters: Float[Tensor, "count c p p"] | None

    @classmethod
    def of(cls, model: ImageModel) -> Self:
        vit = plain_vit(model)
        return cls(vit.has_cls, position_similarity(vit), main_filters(vit))


def position_similarity(model: TimmClassifier) -> Float[Tensor, "patches patches"] | None:
    """The cosine between each pair of patches' position embeddings, where the model has them."""
    if (positions := model.position_embeddings) is None:
        return None
    unit = F.normalize(positions[0, -require_layout(model).patches :], dim=1)
    return unit @ unit.T


def main_filters(model: TimmClassifier, count: int = 24) -> Float[Tensor, "count c p p"] | None:
    """The principal components of the projection's filters, each stretched into [0, 1]."""
    if (weight := model.patch_filters) is None:
        return None
    filters = weight.flatten(1).cpu()
    components = torch.linalg.svd(filters - filters.mean(0), full_matrices=False).Vh[:count]
    stretched = 0.5 + components / (2 * components.abs().amax(1, keepdim=True))
    return stretched.unflatten(1, weight.shape[1:])


def why_no_experiments(model: TimmClassifier) -> str | None:
    if not model.labels:
        return f"{model.name} has no classifier, so there is no prediction to change."
    relative = model.has_relative_positions
    if relative or model.position_embeddings is None:
        has = "rotary or relative positions" if relative else "none"
        return f"The experiments need learned absolute positions, and {model.name} has {has}."
    return None


def shuffle_patches(
    pixels: Pixels, grid: tuple[int, int], order: Int[Tensor, " patches"]
) -> Pixels:
    """The photo with patch `order[i]` in place i."""
    size = pixels.shape[2], pixels.shape[3]
    patch = size[0] // grid[0], size[1] // grid[1]
    return F.fold(F.unfold(pixels, patch, stride=patch)[..., order], size, patch, stride=patch)


@torch.no_grad()
def altered_logits(
    model: TimmClassifier, pixels: Pixels, *, dropped: Sequence[int] = (), positions: bool = True
) -> Logits:
    """The logits with some patches' tokens left out of the sequence, or with no positions."""
    if reason := why_no_experiments(model):
        raise InputError(reason)
    layout, altered = require_layout(model), shared_copy(model)
    gone = {layout.prefix + patch for patch in dropped}
    kept = [token for token in range(layout.tokens) if token not in gone]
    if len(kept) == layout.prefix:
        raise InputError("Every patch is painted away. Leave at least one.")
    if not positions:
        altered.network.pos_embed = nn.Parameter(torch.zeros_like(altered.network.pos_embed))

    def select(tokens: Tensor) -> Tensor:
        return tokens[:, kept]

    def spread(_layer: nn.Module, inputs: Any) -> Tensor:
        """A convolution needs the whole grid, so it gets zeros in the holes."""
        whole = inputs[0].new_zeros(1, layout.tokens, inputs[0].shape[-1])
        whole[:, kept] = inputs[0]
        return whole

    altered.blocks[0].register_forward_pre_hook(lambda _, inputs: (select(inputs[0]), *inputs[1:]))
    for layer in altered.modules():
        if isinstance(layer, DepthwiseMix):
            layer.register_forward_pre_hook(spread)
            layer.register_forward_hook(lambda _layer, _inputs, output: select(output))
    return altered(pixels)


@dataclass(frozen=True)
class Alteration:
    dropped: tuple[int, ...] = ()  # in the photo's own order, wherever a shuffle then puts them
    shuffled: bool = False
    positions: bool = True


@dataclass(frozen=True)
class AlteredPhoto:
    """The prediction before and after an `Alteration`, whose fields come last."""

    model: str
    subject: str
    framing: Framing
    grid: tuple[int, int]
    altered: Image.Image
    before: tuple[Prediction, ...]
    after: tuple[Prediction, ...]
    first_after: float  # the probability, afterwards, of the class that led before
    unfamiliar: bool  # the photo as it was
    tokens: int
    dropped: tuple[int, ...]
    shuffled: bool
    positions: bool


def alter_photo(model: ImageModel, photo: Image.Image, alteration: Alteration) -> AlteredPhoto:
    vit, layout = plain_vit(model), require_layout(model)
    original = pixels = vit.view(photo)
    before = after = altered_logits(vit, original)

    order = torch.arange(layout.patches)
    if alteration.shuffled:
        order = torch.randperm(layout.patches, generator=torch.Generator().manual_seed(0))
        pixels = shuffle_patches(pixels, layout.grid, order)
    is_dropped = torch.tensor([patch in alteration.dropped for patch in order.tolist()])
    dropped = is_dropped.nonzero()[:, 0].tolist()
    if dropped or alteration.shuffled or not alteration.positions:
        after = altered_logits(vit, pixels, dropped=dropped, positions=alteration.positions)

    kept = (~is_dropped).float().view(1, *layout.grid)
    return AlteredPhoto(
        model=vit.name,
        subject=subject_of(vit, photo),
        framing=vit.preprocess.framing(photo),
        grid=layout.grid,
        altered=to_image(keep_cells(pixels.cpu(), kept)[0]),
        before=top_predictions(vit, before),
        after=top_predictions(vit, after),
        first_after=vit.probabilities(after)[0, before.argmax()].item(),
        unfamiliar=is_unfamiliar(vit, original),
        tokens=layout.tokens - len(dropped),
        dropped=alteration.dropped,
        shuffled=alteration.shuffled,
        positions=alteration.positions,
    )
