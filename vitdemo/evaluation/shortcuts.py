"""Ways in which a set can flatter any model: copies of an image, and telling backgrounds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from jaxtyping import Int, UInt8
from PIL import Image
from torch import Tensor

from vitdemo.data.images import to_image, to_levels, to_pixels
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.data.reader import Reader
from vitdemo.evaluation.findings import Copy, Part, Shortcuts
from vitdemo.evaluation.metrics import Share

SIDE = 16
ALIKE = 2.0  # the root mean square difference of two copies' thumbnails, in levels of 255
NEIGHBOURS, MAX_VOTERS = 5, 5000
CHUNK = 256

Thumbnails = UInt8[Tensor, "images 3 side side"]
Classes = Int[Tensor, " images"]


@dataclass(frozen=True)
class _Split:
    examples: list[Example]
    thumbnails: Thumbnails


def find_shortcuts(
    data: LabelledSet, thumbnails: Thumbnails, other_splits: Mapping[str, LabelledSet]
) -> Part[Shortcuts]:
    own = _Split(list(data.examples), thumbnails)
    others = yield from _read(other_splits)
    duplicates = []
    for name, split in [(None, own), *others.items()]:
        for ours, theirs in copies(own.thumbnails, split.thumbnails):
            image, other = own.examples[ours], split.examples[theirs]
            other_name = f"{other.name} in {name}" if name else other.name
            duplicates.append(Copy(image.name, image.label, other_name, other.label, name))
    return Shortcuts(
        compared_with={name: len(split.examples) for name, split in others.items()},
        duplicates=duplicates,
        border=_border_accuracy(own, others.get("train", own)),
        border_from="train" if "train" in others else None,
        commonest_class=max(Counter(each.label for each in own.examples).values()) / len(data),
    )


def _read(splits: Mapping[str, LabelledSet]) -> Part[dict[str, _Split]]:
    total, done, read = sum(map(len, splits.values())), 0, {}
    for name, images in splits.items():
        examples, thumbnails = [], []
        for example, image in Reader(images, needs_one=False):
            examples.append(example)
            thumbnails.append(thumbnail(to_image(image)))
            done += 1
            if done % 100 == 0:
                yield done / total
        if examples:
            read[name] = _Split(examples, torch.stack(thumbnails))
    return read


def _border_accuracy(scored: _Split, voters: _Split) -> Share | None:
    if len(voters.examples) < 2:
        return None
    names = sorted({example.label for example in voters.examples})
    numbers = {name: number for number, name in enumerate(names)}
    classes = torch.tensor([numbers[example.label] for example in voters.examples])
    guesses = guessed_from_borders(scored.thumbnails, voters.thumbnails, classes).tolist()
    pairs = zip(guesses, scored.examples, strict=True)
    return Share.of([names[guess] == example.label for guess, example in pairs])


def thumbnail(image: Image.Image) -> UInt8[Tensor, "3 side side"]:
    """Small enough that resizing or recompressing a photo leaves it nearly as it is."""
    return to_levels(to_pixels(image.resize((SIDE, SIDE), Image.Resampling.BOX)))


def copies(ours: Thumbnails, theirs: Thumbnails) -> list[tuple[int, int]]:
    """Each of our images that has a copy, with the nearest. Within one set, an earlier one.

    Copies are nearly as bright as each other, so only such images are compared.
    """
    our_brightness, our_order = (ours.sum((1, 2, 3)) / (3 * SIDE**2)).sort()
    their_brightness, their_order = (theirs.sum((1, 2, 3)) / (3 * SIDE**2)).sort()
    pairs: list[tuple[int, int]] = []
    for rows, brightness in zip(our_order.split(CHUNK), our_brightness.split(CHUNK), strict=True):
        darkest, brightest = brightness[0] - ALIKE, brightness[-1] + ALIKE
        as_bright = (their_brightness >= darkest) & (their_brightness <= brightest)
        near = their_order[as_bright].sort().values
        if len(near):
            distances = _distances(ours[rows], theirs[near])
            if ours is theirs:
                distances[near >= rows[:, None]] = torch.inf
            nearest, indices = distances.min(1)
            alike = nearest < ALIKE * (3 * SIDE**2) ** 0.5
            pairs += zip(rows[alike].tolist(), near[indices[alike]].tolist(), strict=True)
    return sorted(pairs)


def guessed_from_borders(ours: Thumbnails, theirs: Thumbnails, classes: Classes) -> Classes:
    """Predicts each label from the border alone: by five nearest neighbours, never itself."""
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
