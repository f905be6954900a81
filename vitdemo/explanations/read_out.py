"""A zero-shot model's map of every label from one pass: each patch is scored as if it were a photo.

No gradient is needed, since the words are in the same space as any single token that is read out.
"""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.cells import Saliency, blurred, grid_of
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.preprocess import Pixels
from vitdemo.models.zero_shot import ZeroShot

# Rivals for the labels. Without them, a patch of wall would have to be a cat or a dog.
BACKGROUND = (
    *("background", "wall", "floor", "ground", "sky", "grass", "tree", "water", "building", "road"),
    *("object", "thing", "texture"),
)
# A label loses a patch only to one that fits it far better, so "tabby" leaves "cat" its patches.
OTHER_LABELS = 0.05


@torch.no_grad()
def label_maps(
    model: ZeroShot, pixels: Pixels
) -> tuple[Logits, Float[Tensor, "labels rows columns"]]:
    """The logits, and maps from 0 to 1: a label's share of a patch, times its share of the photo.

    Both shares are against the background, so two things can both be there, and a label that is
    not there has a dark map. In a patch, the other labels count a little too.
    """
    typed, count = {label.lower() for label in model.labels}, len(model.labels)
    background = [word for word in BACKGROUND if word not in typed] or ["nothing"]
    whole, patches = model.with_labels([*model.labels, *background]).patch_logits(pixels)

    shares = blurred(patches.T.unflatten(1, grid_of(model))).softmax(0)
    own, of_background = shares[:count], shares[count:].sum(0)
    of_other_labels = own.sum(0) - own
    of_patch = own / (own + of_background + OTHER_LABELS * of_other_labels)
    of_photo = (whole[:count] - whole[count:].logsumexp(0)).sigmoid()
    return whole[None, :count], (of_patch * of_photo[:, None, None]).cpu()


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    assert isinstance(model, ZeroShot)
    yield Saliency(label_maps(model, pixels)[1][target])
