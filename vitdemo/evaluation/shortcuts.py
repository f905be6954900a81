"""Ways in which a set can flatter any model: copies of an image, and telling backgrounds."""

import torch
from jaxtyping import Int, UInt8
from PIL import Image
from torch import Tensor

from vitdemo.data.images import to_levels, to_pixels

SIDE = 16
ALIKE = 2.0  # the root mean square difference of two copies' thumbnails, in levels of 255
NEIGHBOURS, MAX_VOTERS = 5, 5000
CHUNK = 256

Thumbnails = UInt8[Tensor, "images 3 side side"]
Classes = Int[Tensor, " images"]


def thumbnail(image: Image.Image) -> UInt8[Tensor, "3 side side"]:
    """Small enough that resizing or recompressing a photo leaves it nearly as it is."""
    return to_levels(to_pixels(image.resize((SIDE, SIDE), Image.Resampling.BOX)))


def copies(ours: Thumbnails, theirs: Thumbnails) -> list[tuple[int, int]]:
    """Each of our images that has a copy, with the nearest. Within one set, an earlier one.

    Copies are nearly as bright as each other, so only such images are compared.
    """
    (own, our_order), (other, their_order) = (
        (each.sum((1, 2, 3)) / (3 * SIDE**2)).sort() for each in (ours, theirs)
    )
    pairs: list[tuple[int, int]] = []
    for rows, levels in zip(our_order.split(CHUNK), own.split(CHUNK), strict=True):
        near = (
            their_order[(other >= levels[0] - ALIKE) & (other <= levels[-1] + ALIKE)].sort().values
        )
        if len(near):
            distances = _distances(ours[rows], theirs[near])
            if ours is theirs:
                distances[near >= rows[:, None]] = torch.inf
            nearest, places = distances.min(1)
            alike = nearest < ALIKE * (3 * SIDE**2) ** 0.5
            pairs += zip(rows[alike].tolist(), near[places[alike]].tolist(), strict=True)
    return sorted(pairs)


def guessed_from_borders(ours: Thumbnails, theirs: Thumbnails, classes: Classes) -> Classes:
    """The vote of those of their images whose outermost ring is likest. None votes for itself."""
    ring = torch.ones(SIDE, SIDE, dtype=torch.bool)
    ring[1:-1, 1:-1] = False
    voters = torch.randperm(len(theirs), generator=torch.Generator().manual_seed(0))[:MAX_VOTERS]
    rings, guesses = theirs[voters][..., ring], []
    for rows in torch.arange(len(ours)).split(CHUNK):
        distances = _distances(ours[rows][..., ring], rings)
        if ours is theirs:
            distances[voters == rows[:, None]] = torch.inf
        nearest = distances.topk(min(NEIGHBOURS, len(voters) - 1), largest=False).indices
        votes = classes[voters[nearest]]
        support = (votes[:, :, None] == votes[:, None]).sum(2)  # a tie goes to the nearer
        guesses.append(votes.gather(1, support.argmax(1, keepdim=True))[:, 0])
    return torch.cat(guesses)


def _distances(ours: Tensor, theirs: Tensor) -> Tensor:
    return torch.cdist(ours.flatten(1) - 127.5, theirs.flatten(1) - 127.5)  # centred, for precision
