"""One sweep for the whole PGD curve.

An image broken at one epsilon is broken at every larger one, so it is enough to find the smallest
for each image. `search.py` does that: among stops a doubling apart, and then among all of them.
Then the stops that held are probed or, if the settings ask for it, attacked harder.
"""

from collections.abc import Iterator, Sequence

import torch

from vitdemo.attacks.ledger import Ledger
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.probe import probe_blindly, probe_one_step
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.search import Indices, Stops, advance, judge
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.thorough import try_harder


def sweep(
    runner: Runner, clean: Sequence[Outcome], settings: AttackSettings
) -> Iterator[dict[int, Outcome]]:
    """After every step, the outcomes that it changed."""
    for rows in runner.groups([row for row, each in enumerate(clean) if each.breaks_at is None]):
        ledger = Ledger(runner, rows, settings)
        for places in _steps(ledger):
            yield ledger.outcomes(places)
        yield ledger.outcomes(torch.arange(len(rows), device=runner.device), final=True)


def _steps(ledger: Ledger) -> Iterator[Indices]:
    settings = ledger.settings
    for stops in (settings.coarse, range(1, len(settings.epsilons))):
        yield from _settle(ledger, torch.tensor(stops, device=ledger.runner.device))
    if settings.tries_harder:
        yield from try_harder(ledger)
    yield from probe_one_step(ledger)
    if not settings.queries:
        yield from probe_blindly(ledger)


def _settle(ledger: Ledger, stops: Stops) -> Iterator[Indices]:
    """The batch is kept full: as an image settles, the next takes its place."""
    while True:
        first, last = ledger.search.open_stops(stops)
        places = (first <= last).nonzero()[: ledger.runner.batch_size, 0]
        if not len(places):
            return
        try:
            _step(ledger, places, stops)
        except torch.OutOfMemoryError:
            ledger.runner.halve(len(places))
        else:
            yield places


def _step(ledger: Ledger, places: Indices, stops: Stops) -> None:
    settings, radii = ledger.settings, ledger.radii
    fresh = ledger.gradients[places] == 0  # their first gradient is taken at the clean image
    before = ledger.search.only(places)
    state = before.where(fresh, advance(before, radii, stops, settings))
    logits, gradient = ledger.gradient(places, state.attacked, soft=True)
    ledger.note_clean(places, fresh, gradient)
    margins, fooled = ledger.enter(places, state.trying, state.attacked, logits)
    ledger.search.put(places, judge(state, margins, gradient, fooled, radii, settings))
