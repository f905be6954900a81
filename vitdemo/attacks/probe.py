"""A cheap look for masked gradients (Athalye et al. 2018), after the default sweep.

Where gradients tell the truth, a few blind tries never do better than PGD. Where they do, the curve
is too high. The probe only reports: it leaves the curve as it is.
"""

from collections.abc import Iterator

import torch

from vitdemo.attacks import pgd
from vitdemo.attacks.ledger import Ledger
from vitdemo.attacks.search import Indices
from vitdemo.attacks.square import Squares
from vitdemo.models.preprocess import Pixels

EVERY = 5  # one image in so many is probed
# After so many queries, the search goes on where it has taken this much more of the margin.
ROUNDS = ((3, 0.02), (12, 0.05), (40, 0.15), (150, 1.0))
SUSPICIOUS = 0.25  # of the clean margin, taken by a probe and not by PGD


def probe(ledger: Ledger) -> Iterator[Indices]:
    stops = _clearly_held(ledger)
    numbers = stops.new_tensor([ledger.runner.images.seeds[row] for row in ledger.rows])
    chosen = (stops > 0) & (numbers % EVERY == 0)
    # PGD's closest try may have had more room, which only makes it the harder to beat.
    by_pgd = ledger.progress(ledger.closest_margins).clamp(min=0)
    shaken = ledger.random_start(stops, 0)

    def judge(name: str, places: Indices, tried: Pixels) -> None:
        margins = pgd.margin(ledger.query(places, tried), ledger.classes[places])
        gain = 1 - margins / ledger.clean_margins[places] - by_pgd[places]
        ledger.beaten_by[name][places] = gain > SUSPICIOUS

    for places in filter(len, chosen.nonzero()[:, 0].split(ledger.runner.batch_size)):
        clean, radius, norm = ledger.clean[places], ledger.radius(stops[places]), ledger.norm
        judge(
            "fgsm", places, pgd.step(clean, clean, ledger.first_direction[places], 1, radius, norm)
        )
        start = norm.project(shaken[places], clean, radius)
        _, gradient = ledger.gradient(places, start, soft=True)
        judge("restart", places, pgd.step(start, clean, -gradient, 2, radius, norm))
        yield places
    squares = Squares(ledger, stops, ledger.closest, counts=False)
    for queries, gain in ROUNDS:
        yield from squares.run(chosen, queries)
        chosen &= squares.progress - by_pgd >= gain
    ledger.beaten_by["square"] |= squares.progress - by_pgd > SUSPICIOUS


def _clearly_held(ledger: Ledger) -> Indices:
    """Half the breaking radius, or the largest if none broke. Any nearer, and luck could tell."""
    radii, last = ledger.radii, len(ledger.radii) - 1
    half = torch.searchsorted(radii, 0.501 * radii[ledger.broken.clamp(max=last)]) - 1
    return torch.where(ledger.broken > last, last, half)
