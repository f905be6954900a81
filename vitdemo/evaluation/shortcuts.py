"""Ways in which a set can flatter any model: copies of an image, and telling backgrounds."""

from collections.abc import Iterator

import torch
from jaxtyping import Int, UInt8
from PIL import Image
from torch import Tensor

from vitdemo.data.images import to_levels, to_pixels

SIDE = 16
ALIKE = 2.0  # the root mean square difference of two copies' thumbnails, in levels of 255
NEIGHBOURS = 5
CHUNK = 256

Thumbnails = UInt8[Tensor, "images 3 side side"]
Classes = Int[Tensor, " images"]


def thumbnail(image: Image.Image) -> UInt8[Tensor, "3 side side"]:
    """Small enough that resizing or recompressing a photo leaves it nearly as it is."""
    return to_levels(to_pixels(image.resize((SIDE, SIDE), Image.Resampling.BOX)))


def copies(ours: Thumbnails, theirs: Thumbnails) -> list[tuple[int, int]]:
    """Each of our images that has a copy, with the nearest. Within one set, an earlier one."""
    pairs: list[tuple[int, int]] = []
    for first, distances in _distances(ours, theirs):
        if ours is theirs:
            later = torch.ones_like(distances, dtype=torch.bool).triu(first)
            distances[later] = torch.inf
        nearest, places = distances.min(1)
        alike = (nearest < ALIKE * (3 * SIDE**2) ** 0.5).nonzero()[:, 0]
        pairs += zip((first + alike).tolist(), places[alike].tolist(), strict=True)
    return pairs


def guessed_from_borders(ours: Thumbnails, theirs: Thumbnails, classes: Classes) -> Classes:
    """The vote of those of their images whose outermost ring is likest. None votes for itself."""
    ring = torch.ones(SIDE, SIDE, dtype=torch.bool)
    ring[1:-1, 1:-1] = False
    guesses = []
    for first, distances in _distances(ours[..., ring], theirs[..., ring]):
        if ours is theirs:
            distances.diagonal(first).fill_(torch.inf)
        votes = classes[distances.topk(min(NEIGHBOURS, len(theirs) - 1), largest=False).indices]
        support = (votes[:, :, None] == votes[:, None]).sum(2)  # a tie goes to the nearer
        guesses.append(votes.gather(1, support.argmax(1, keepdim=True))[:, 0])
    return torch.cat(guesses)


def _distances(ours: Tensor, theirs: Tensor) -> Iterator[tuple[int, Tensor]]:
    others = theirs.flatten(1) - 127.5  # centred, which keeps float32's squares precise
    for first in range(0, len(ours), CHUNK):
        yield first, torch.cdist(ours[first : first + CHUNK].flatten(1) - 127.5, others)
