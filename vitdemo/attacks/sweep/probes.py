"""Cheap looks for masked gradients (Athalye et al. 2018), on a sample of the images.

They leave the curve as it is, and only note their signs. `checks.py` decides what follows.
"""

from collections.abc import Iterator

import torch

from vitdemo.attacks.goals import Flags
from vitdemo.attacks.outcome import Effort
from vitdemo.attacks.pgd import TINY, LInfinityBall, PerImage
from vitdemo.attacks.sweep.group import Group
from vitdemo.attacks.sweep.square import Squares
from vitdemo.attacks.sweep.state import Indices

EVERY = 5  # one image in so many is probed...
FIRST = 3  # ...and so many at the start of a set, which may be small
SUSPICIOUS = 0.25  # of the clean margin, taken by a probe and not by PGD
# After so many queries, the random search goes on where it has taken this much more of the margin.
ROUNDS = ((3, 0.02), (12, 0.05), (40, 0.15), (150, 1.0))
ALIGNED = 0.6  # honest models keep 0.84 and more, and those trained with single steps under 0.4
# On any model the gradient turns for a few images. It is a sign only for at least...
LEAST_BENT = 3  # ...so many images...
BENT_SHARE = 1 / 3  # ...and this share of those probed
ROBUST = 1 / 8  # of the usual largest epsilon. Below it, a rough model is simply broken soon
NUDGE = 2e-5  # less than it takes to move an 8-bit pixel over a rounding edge
MEASURABLE = 1e-5  # of the logits. A smaller change in the loss is lost in float32's rounding
MISMATCH = 3.0  # the factor by which the measured slope may differ from the gradient's


def probe(group: Group) -> Iterator[None]:
    state, effort = group.state, group.settings.effort
    if effort is Effort.THOROUGH:
        return
    attacked = state.broken > 0
    at_the_start = attacked & (attacked.cumsum(0) <= FIRST) & (group.rows[0] == 0)
    seeds = state.classes.new_tensor([group.runner.images.seeds[row] for row in group.rows])
    epsilons = _clearly_held(group)
    chosen = (at_the_start | (seeds % EVERY == 0)) & (epsilons > 0)
    # PGD's closest try may have had more room, which only makes it the harder to beat.
    by_pgd = group.progress(state.closest_margin).clamp(min=0)

    if effort is Effort.PLAIN:
        yield from _nudge(group, at_the_start)
    yield from _one_step(group, chosen, epsilons, by_pgd)
    yield from _random_squares(group, chosen, epsilons, by_pgd)


def _clearly_held(group: Group) -> Indices:
    """Half the breaking epsilon, or the largest if none broke. Any nearer, luck could tell."""
    radii, broken = group.radii, group.state.broken
    last = len(radii) - 1
    half = torch.searchsorted(radii, 0.501 * radii[broken.clamp(max=last)]) - 1
    return torch.where(broken > last, last, half)


def _nudge(group: Group, chosen: Flags) -> Iterator[None]:
    """A tiny step should change the loss by what the gradient predicts.

    It does not where the backward pass only pretends, as with JPEG or rounding behind BPDA.
    """
    state = group.state
    for indices in group.batches(chosen):
        clean, gradient = state.clean[indices], state.clean_gradient[indices]
        ball, goal = LInfinityBall(NUDGE), group.goal(indices)
        nudged = ball.project(ball.step(clean, gradient, 1), clean)
        predicted = (gradient * (nudged - clean)).sum((1, 2, 3))
        with torch.no_grad():
            before, after = group.runner.exact(torch.cat([clean, nudged])).chunk(2)
        measured = goal.loss(after) - goal.loss(before)
        is_measurable = predicted > MEASURABLE * before.nan_to_num(neginf=0).abs().amax(1)
        differs = (measured < predicted / MISMATCH) | (measured > predicted * MISMATCH)
        # One image may lie on a kink of an honest model, but not all of them.
        state.rough[indices] = is_measurable & (differs | ~is_measurable).all()
        state.queries[indices] += 2
        yield


def _one_step(group: Group, chosen: Flags, epsilons: Indices, by_pgd: PerImage) -> Iterator[None]:
    """FGSM should not beat PGD, and the gradient where it lands should point on the same way.

    Single-step training bends the loss until it does not (Andriushchenko and Flammarion 2020).
    """
    state, unit_ball = group.state, group.norm.ball(1.0)
    margins, alignment = state.clean_margin.clone(), torch.ones_like(by_pgd)
    for indices in group.batches(chosen):
        clean, first = state.clean[indices], state.clean_gradient[indices]
        ball = group.ball(epsilons[indices])
        landed = ball.project(ball.step(clean, first, 1), clean)
        margins[indices], second = group.runner.gradient(group.goal(indices), landed)
        along_first = (second * (unit_ball.step(clean, first, 1) - clean)).sum((1, 2, 3))
        along_second = (second * (unit_ball.step(clean, second, 1) - clean)).sum((1, 2, 3))
        alignment[indices] = along_first / along_second.clamp(min=TINY)
        state.gradients[indices] += 1
        yield
    state.fgsm_wins.copy_(chosen & (group.progress(margins) - by_pgd > SUSPICIOUS))

    if group.settings.effort is Effort.PLAIN:  # a rough loss bends too, and has had its remedy
        is_robust = group.radii[epsilons] >= ROBUST * group.norm.radius(group.norm.usual)
        counted = chosen & is_robust & (state.dead_gradients == 0)
        bent = counted & (alignment < ALIGNED)
        is_the_rule = (bent.sum() >= LEAST_BENT) & (2 * bent.sum() > counted.sum())
        is_widespread = bent.sum() >= BENT_SHARE * chosen.sum()
        state.bends.copy_(bent & is_the_rule & is_widespread)


def _random_squares(
    group: Group, chosen: Flags, epsilons: Indices, by_pgd: PerImage
) -> Iterator[None]:
    """Where gradients tell the truth, a few random tries never do much better than PGD."""
    squares = Squares(group, epsilons, group.state.closest, counts=False)
    for queries, needed in ROUNDS:
        yield from squares.run(chosen, until=queries)
        chosen = chosen & (squares.progress - by_pgd >= needed)
        if not chosen.any():
            break
    group.state.squares_win.copy_(squares.progress - by_pgd > SUSPICIOUS)
