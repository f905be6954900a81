"""More attacks at the largest epsilon that each image withstood, in the spirit of AutoAttack.

AutoAttack (Croce and Hein 2020) gives every image its whole ensemble. Here each attack begins with
a short run, and goes on only for the images whose margin it has brought near to zero.
"""

import math
from collections.abc import Iterator
from itertools import chain

import torch

from vitdemo.attacks.goals import Classes, Flags
from vitdemo.attacks.outcome import Effort
from vitdemo.attacks.pgd import PerImage
from vitdemo.attacks.sweep.group import Group
from vitdemo.attacks.sweep.restarts import Restart
from vitdemo.attacks.sweep.square import Squares, stripes
from vitdemo.attacks.sweep.state import Indices
from vitdemo.models.preprocess import Pixels

# A run's length, in `steps`, and the progress that the one before it must have made.
RUNS = ((0.5, -math.inf), (2, 0.6), (6, 0.9))
SEEMS_SAFE = 0.4  # the progress below which the sweep was far from breaking an image
FRUITLESS_ROUNDS = 3  # of random restarts, after which they end
FIRST_QUERIES = 50
SQUARES_AHEAD = 0.1  # of the clean margin, taken by the random search after the gradients' best
# The progress that an image needs for each new random search.
NEW_SEARCHES = (-math.inf, 0.3, 0.5, 0.6, 0.7, 0.7, 0.8, 0.8)
HOPE = 3.0  # a search goes on if so many more doublings like its last would break the image


def try_harder(group: Group) -> Iterator[float]:
    """An image that breaks is attacked again at the next epsilon down."""
    state = group.state
    chosen = state.broken > 1
    done = 0.0
    while chosen.any():
        epsilons = (state.broken - 1).clamp(min=0)
        stages = [_with_gradients(group, epsilons, chosen)]
        if group.settings.queries:
            stages.append(_without_gradients(group, epsilons, chosen))
        for _ in chain(*stages):
            yield done
        chosen = chosen & (state.broken == epsilons) & (epsilons > 1)
        done += (1 - done) / 2


def _with_gradients(group: Group, epsilons: Indices, chosen: Flags) -> Iterator[None]:
    """Where these break an image that the sweep was far from breaking, the gradients mislead."""
    state, settings = group.state, group.settings
    seemed_safe = chosen & (group.progress(state.closest_margin) < SEEMS_SAFE)
    targets = _likeliest_other_classes(group)

    restarts = [Restart(group, epsilons, state.closest)]
    restarts += [Restart(group, epsilons, state.clean, target) for target in targets]
    for attempt in range(settings.restarts):
        restarts.append(Restart(group, epsilons, _random_start(group, epsilons, attempt)))
    yield from _race(restarts, chosen)

    state.restart_wins.logical_or_(seemed_safe & (state.broken <= epsilons))
    is_masked = settings.effort > Effort.PLAIN or state.restart_wins.any()
    if not (targets and is_masked):
        return

    # Then no margin says how safe an image is. Every class is tried from afar, while that pays.
    for target in targets:
        restart = Restart(group, epsilons, state.clean, target)
        yield from restart.close_in_from_outside(chosen)
        yield from _race([restart], chosen)
    attempt, fruitless = settings.restarts, 0
    while fruitless < FRUITLESS_ROUNDS:
        standing = state.broken > epsilons
        restarts = []
        for target in targets:
            start = _random_start(group, epsilons, attempt)
            restarts.append(Restart(group, epsilons, start, target))
            attempt += 1
        yield from _race(restarts, chosen)
        broke_more = (standing & (state.broken <= epsilons)).any()
        fruitless = 0 if broke_more else fruitless + 1


def _race(restarts: list[Restart], chosen: Flags) -> Iterator[None]:
    """Every restart has its short run before any has a long one."""
    for length, needed in RUNS:
        for restart in restarts:
            steps = math.ceil(length * restart.group.settings.steps)
            yield from restart.run(chosen & (restart.progress >= needed), steps)


@torch.no_grad()
def _likeliest_other_classes(group: Group) -> list[Classes]:
    """By the clean logits, the likeliest first. An attack on one chosen class has no others."""
    state, runner = group.state, group.runner
    if not group.settings.target_classes or runner.target is not None:
        return []
    logits = torch.cat([runner.fast(batch) for batch in state.clean.split(runner.batch_size)])
    state.queries.add_(1)
    others = logits.scatter(1, state.classes[:, None], -torch.inf)
    count = min(group.settings.target_classes, logits.shape[1] - 1)
    return list(others.topk(count).indices.T)


def _random_start(group: Group, epsilons: Indices, attempt: int) -> Pixels:
    clean = group.state.clean
    signs = group.runner.images.signs(group.rows, clean, seed=group.settings.seed + attempt)
    return group.ball(epsilons).step(clean, signs, 1)


def _without_gradients(group: Group, epsilons: Indices, chosen: Flags) -> Iterator[None]:
    """One search from the gradients' best. If that shows them to be masked, more from scratch."""
    state, budget = group.state, group.settings.queries
    chosen = chosen & (state.broken > epsilons)
    by_gradients = group.progress(state.closest_margin)
    limit = state.queries + budget

    def search(start: Pixels, images: Flags, before: PerImage, attempt: int) -> Iterator[None]:
        squares = Squares(group, epsilons, start, counts=True, attempt=attempt)
        yield from _while_hopeful(squares, images, before, budget // 2)
        best.copy_(best.maximum(squares.progress))
        # Any search may tip an image that PGD all but broke. That is no sign.
        was_far = by_gradients < 1 - SQUARES_AHEAD
        state.squares_win.logical_or_(squares.succeeded & was_far)

    best = torch.full_like(by_gradients, -torch.inf)
    yield from search(state.closest, chosen, by_gradients, attempt=0)
    is_ahead = chosen & (best - by_gradients > SQUARES_AHEAD)
    is_masked = group.settings.effort > Effort.PLAIN or (is_ahead | state.squares_win).any()
    if not is_masked:
        return
    for attempt, needed in enumerate(NEW_SEARCHES, 1):
        going = chosen & (state.broken > epsilons) & (state.queries < limit) & (best >= needed)
        yield from search(stripes(group, epsilons, attempt), going, torch.zeros_like(best), attempt)


def _while_hopeful(squares: Squares, chosen: Flags, before: PerImage, most: int) -> Iterator[None]:
    """The queries double, for the images that the search may yet break."""
    queries = FIRST_QUERIES
    while chosen.any() and squares.queries < most:
        yield from squares.run(chosen, until=min(queries, most))
        now = squares.progress
        chosen = chosen & ~squares.succeeded & (now + HOPE * (now - before) >= 1)
        before = now
        queries *= 2
