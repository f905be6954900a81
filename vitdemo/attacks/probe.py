"""Cheap looks for masked gradients (Athalye et al. 2018), at stops that images clearly held.

They only report, and leave the curve as it is.
"""

from collections.abc import Iterator

import torch

from vitdemo.attacks import pgd
from vitdemo.attacks.ledger import Ledger
from vitdemo.attacks.norms import TINY, PerImage
from vitdemo.attacks.search import Flags, Indices
from vitdemo.attacks.square import Squares

EVERY = 5  # one image in so many is probed
# After so many queries, the search goes on where it has taken this much more of the margin.
ROUNDS = ((3, 0.02), (12, 0.05), (40, 0.15), (150, 1.0))
SUSPICIOUS = 0.25  # of the clean margin, taken by a probe and not by PGD
ALIGNED = 0.6  # honest models keep 0.84 and more, and those trained with single steps under 0.4
ROBUST = 1 / 8  # of the usual largest epsilon. Below it, a rough model is simply broken soon


def probe_one_step(ledger: Ledger) -> Iterator[Indices]:
    """FGSM should not beat PGD, and the gradient where it lands should point on the same way.

    Single-step training bends the loss until it does not (Andriushchenko and Flammarion 2020).
    """
    (stops, chosen, by_pgd), norm = _sample(ledger), ledger.norm
    alignment = torch.ones_like(by_pgd)
    for places in filter(len, chosen.nonzero()[:, 0].split(ledger.runner.batch_size)):
        clean, first = ledger.clean[places], ledger.first_direction[places]
        tried = pgd.step(clean, clean, first, 1, ledger.radius(stops[places]), norm)
        logits, gradient = ledger.gradient(places, tried, soft=True)
        gain = 1 - pgd.margin(logits, ledger.classes[places]) / ledger.clean_margins[places]
        ledger.masking["fgsm"][places] = gain - by_pgd[places] > SUSPICIOUS
        alignment[places] = -(gradient * first).sum((1, 2, 3)) / norm.slope(gradient).clamp(TINY)
        yield places
    robust = chosen & (ledger.radii[stops] >= ROBUST * norm.radius(norm.usual))
    robust &= ledger.first_direction.flatten(1).any(1)  # dead gradients have their own check
    if robust.sum() >= 3 and alignment[robust].median() < ALIGNED:
        ledger.masking["bend"] |= robust & (alignment < ALIGNED)


def probe_blindly(ledger: Ledger) -> Iterator[Indices]:
    """Where gradients tell the truth, a few random tries never do much better than PGD."""
    stops, chosen, by_pgd = _sample(ledger)
    squares = Squares(ledger, stops, ledger.closest, counts=False)
    for queries, gain in ROUNDS:
        yield from squares.run(chosen, queries)
        chosen &= squares.progress - by_pgd >= gain
    ledger.masking["square"] |= squares.progress - by_pgd > SUSPICIOUS


def _sample(ledger: Ledger) -> tuple[Indices, Flags, PerImage]:
    """The stops to probe, the images that are probed, and how far PGD got.

    A stop is half the breaking radius, or the largest if none broke: any nearer, luck could tell.
    PGD's closest try may have had more room, which only makes it the harder to beat.
    """
    radii, last = ledger.radii, len(ledger.radii) - 1
    half = torch.searchsorted(radii, 0.501 * radii[ledger.broken.clamp(max=last)]) - 1
    stops = torch.where(ledger.broken > last, last, half)
    numbers = stops.new_tensor([ledger.runner.images.seeds[row] for row in ledger.rows])
    chosen = (stops > 0) & (numbers % EVERY == 0)
    return stops, chosen, ledger.progress(ledger.closest_margins).clamp(min=0)
