"""More attacks at the largest epsilon that each image held, in the spirit of AutoAttack.

AutoAttack (Croce and Hein 2020) gives every image its whole ensemble. Here each attack begins with
a short run, and goes on only for the images whose margin it has brought near to zero.
"""

import math
from collections.abc import Generator, Iterator
from itertools import count

import torch

from vitdemo.attacks import pgd
from vitdemo.attacks.ledger import Ledger
from vitdemo.attacks.norms import PerImage, per_pixel
from vitdemo.attacks.pgd import Classes
from vitdemo.attacks.search import Flags, Indices, either
from vitdemo.attacks.square import Squares, stripes
from vitdemo.models.preprocess import Pixels

Start = tuple[Pixels, Classes | None]  # where a run begins, and the rival that it aims at

# A run's length, in `steps`, and the progress that the one before it must have made.
RUNS = ((0.5, -math.inf), (2, 0.6), (6, 0.9))
FAR, PATIENCE = 0.4, 3
# The search from outside: its length in `steps`, its largest radius in budgets, and at first the
# radius's change and the step, in radii.
OUTSIDE, WIDEST, GROWTH, STEP = 1.5, 3, 0.2, 0.5
FIRST_QUERIES = 50
AGAIN = (-math.inf, 0.3, 0.5, 0.6, 0.7, 0.7, 0.8, 0.8)  # the progress needed for each new search
MASKED = 0.1  # of the clean margin, taken by the blind search after the gradients' best
HOPE = 3.0  # a search goes on if so many more doublings like its last would break the image


def try_harder(ledger: Ledger) -> Iterator[Indices]:
    """An image that breaks is attacked again at the next stop down."""
    chosen = ledger.broken > 1
    while chosen.any():
        stops = (ledger.broken - 1).clamp(min=0)
        yield from _with_gradients(ledger, stops, chosen)
        if ledger.settings.queries:
            yield from _without_gradients(ledger, stops, chosen & (ledger.broken > stops))
        chosen &= (ledger.broken == stops) & (stops > 1)


def _with_gradients(ledger: Ledger, stops: Indices, chosen: Flags) -> Iterator[Indices]:
    """Where these break an image that the sweep was far from breaking, the gradients mislead."""
    settings, restarts = ledger.settings, range(ledger.settings.restarts)
    seemed_safe = chosen & (ledger.progress(ledger.closest_margins) < FAR)
    rivals = list(_likeliest_rivals(ledger)) if settings.rivals else []
    starts: list[Start] = [(ledger.closest.clone(), None), *((ledger.clean, r) for r in rivals)]
    starts += [(ledger.random_start(stops, restart), None) for restart in restarts]
    yield from _race(ledger, stops, chosen, starts)
    surprises = ledger.masking["restart"]
    surprises |= seemed_safe & (ledger.broken <= stops)
    if not (rivals and surprises.any()):
        return
    # Then nothing that they said counts: every rival is tried from afar, for as long as that pays.
    for rival in rivals:
        start = yield from _from_outside(ledger, stops, chosen, rival)
        yield from _race(ledger, stops, chosen, [(start, rival)])
    attempts, fruitless = count(len(restarts)), 0
    while fruitless < PATIENCE:
        standing = ledger.broken > stops
        starts = [(ledger.random_start(stops, next(attempts)), rival) for rival in rivals]
        yield from _race(ledger, stops, chosen, starts)
        fruitless = 0 if (standing & (ledger.broken <= stops)).any() else fruitless + 1


def _from_outside(
    ledger: Ledger, stops: Indices, chosen: Flags, rivals: Classes
) -> Generator[Indices, None, Pixels]:
    """A start that is found beyond the budget, where a model has not learned to mislead.

    As in DDN (Rony et al. 2019), the radius shrinks while the rival leads, and grows while not.
    """
    starts, steps = ledger.clean.clone(), math.ceil(OUTSIDE * ledger.settings.steps)
    going = (chosen & (ledger.broken > stops)).nonzero()[:, 0]
    for places in filter(len, going.split(ledger.runner.batch_size)):
        clean, budget, aim = ledger.clean[places], ledger.radius(stops[places]), rivals[places]
        attacked, radius, velocity = clean, WIDEST * budget, torch.zeros_like(clean)
        for number in range(steps):
            logits, gradient = ledger.gradient(places, attacked, soft=False, rivals=aim)
            lead = per_pixel(pgd.margin(logits, ledger.classes[places], rivals=aim))
            length = _cosine(number / steps)
            radius = (radius * (1 + GROWTH * length * lead.sign())).clamp(budget, WIDEST * budget)
            velocity = pgd.accelerate(velocity, -gradient, ledger.norm)
            attacked = pgd.step(attacked, clean, velocity, STEP * length, radius, ledger.norm)
            yield places
        starts[places] = attacked
    return starts


def _cosine(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2


def _race(ledger: Ledger, stops: Indices, chosen: Flags, starts: list[Start]) -> Iterator[Indices]:
    """Every start has its short run before any has a long one."""
    runs = [_runs(ledger, stops, chosen, *start) for start in starts]
    for _ in RUNS:
        for run in runs:
            while (places := next(run)) is not None:
                yield places


def _likeliest_rivals(ledger: Ledger) -> Classes:
    """(rivals, images), by the clean logits."""
    places = torch.arange(len(ledger.rows), device=ledger.runner.device)
    batches = places.split(ledger.runner.batch_size)
    logits = torch.cat([ledger.query(batch, ledger.clean[batch]) for batch in batches])
    others = logits.scatter(1, ledger.classes[:, None], -torch.inf)
    return others.topk(min(ledger.settings.rivals, logits.shape[1] - 1)).indices.T


def _runs(
    ledger: Ledger, stops: Indices, chosen: Flags, start: Pixels, rivals: Classes | None
) -> Iterator[Indices | None]:
    """Ever longer runs, each from the best point of the last. None marks the end of each."""
    best = ledger.norm.project(start, ledger.clean, ledger.radius(stops))
    lowest = ledger.clean_margins.clone()
    for length, needed in RUNS:
        going = chosen & (ledger.broken > stops) & (ledger.progress(lowest) >= needed)
        steps = math.ceil(length * ledger.settings.steps)
        for places in filter(len, going.nonzero()[:, 0].split(ledger.runner.batch_size)):
            aim = None if rivals is None else rivals[places]
            found = yield from _descend(ledger, places, stops[places], best[places], aim, steps)
            best[places], lowest[places] = found
        yield None


def _descend(
    ledger: Ledger,
    places: Indices,
    stops: Indices,
    attacked: Pixels,
    rivals: Classes | None,
    steps: int,
) -> Generator[Indices, None, tuple[Pixels, PerImage]]:
    """PGD whose steps shrink along a cosine. Gives each image's best point, and its lead there."""
    clean, radius, classes = ledger.clean[places], ledger.radius(stops), ledger.classes[places]
    best, lowest = attacked.clone(), torch.full_like(ledger.clean_margins[places], torch.inf)
    velocity, rows = torch.zeros_like(clean), torch.arange(len(places), device=places.device)
    for number in range(steps):
        aim = None if rivals is None else rivals[rows]
        logits, gradient = ledger.gradient(places[rows], attacked[rows], soft=False, rivals=aim)
        _, fooled = ledger.enter(places[rows], stops[rows], attacked[rows], logits)
        lead = pgd.margin(logits, classes[rows], rivals=aim)
        best[rows] = either(lead < lowest[rows], attacked[rows], best[rows])
        lowest[rows] = lowest[rows].minimum(lead)
        velocity[rows] = pgd.accelerate(velocity[rows], -gradient, ledger.norm)
        length = ledger.settings.step_size * _cosine(number / steps)
        attacked = pgd.step(attacked, clean, velocity, length, radius, ledger.norm)
        yield places[rows]
        if not len(rows := rows[~fooled]):
            break
    return best, lowest


def _without_gradients(ledger: Ledger, stops: Indices, chosen: Flags) -> Iterator[Indices]:
    """One search from the gradients' best. If that shows them to be masked, more from scratch."""
    by_gradients, budget = ledger.progress(ledger.closest_margins), ledger.settings.queries
    limit = ledger.queries + budget
    squares = Squares(ledger, stops, ledger.closest, counts=True)
    yield from _while_hopeful(squares, chosen, by_gradients, budget // 2)
    ledger.masking["square"] |= squares.fooled
    gained = chosen & (squares.progress - by_gradients > MASKED)
    if not (gained.any() or ledger.masking["square"].any()):
        return
    closest = squares.progress
    for attempt, needed in enumerate(AGAIN, 1):
        going = chosen & (ledger.broken > stops) & (ledger.queries < limit) & (closest >= needed)
        start = stripes(ledger, stops, attempt)
        squares = Squares(ledger, stops, start, counts=True, attempt=attempt)
        yield from _while_hopeful(squares, going, torch.zeros_like(closest), budget // 2)
        ledger.masking["square"] |= squares.fooled
        closest = closest.maximum(squares.progress)


def _while_hopeful(
    squares: Squares, chosen: Flags, before: PerImage, most: int
) -> Iterator[Indices]:
    """The queries double, for the images that the search may yet break."""
    queries = FIRST_QUERIES
    while chosen.any() and squares.taken < most:
        yield from squares.run(chosen, min(queries, most))
        now = squares.progress
        chosen = chosen & ~squares.fooled & (now + HOPE * (now - before) >= 1)
        before, queries = now, 2 * queries
