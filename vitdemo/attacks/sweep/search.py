"""The search for the smallest epsilon that breaks each image.

Each gradient tells which epsilon would break a linear model. PGD tries an epsilon near that. When
it succeeds there, or gives up, it asks again. It keeps its perturbation as it moves, so no step is
wasted. An image is settled when an epsilon that held lies next to one that broke it.

Every image of a batch has its own epsilon and step size. `step` reads no tensor's value, and its
shapes depend on none, so it never waits for a GPU.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from vitdemo.attacks.goals import Flags
from vitdemo.attacks.pgd import MOMENTUM, TINY, PerImage, per_pixel, with_momentum
from vitdemo.attacks.sweep.group import NEAR_MISS, Group
from vitdemo.attacks.sweep.state import Indices, State
from vitdemo.models.preprocess import Pixels

FIRST_GUESS = 0.5  # times the radius that would break a linear model
FIRST_AT_MOST = 0.06  # of the usual largest epsilon. A perturbation that grows finds a shorter way
LATER_GUESS = 0.95
OPTIMISM = 4.0  # an epsilon is left once the margin is this many times what seems within reach
CLOSE = 0.04  # with this share of the clean margin left, it is not left...
CLOSE_STEPS = 5  # ...before so many steps
UNSETTLED = 0.5  # nor is it left while this share of the gain so far is still within reach...
WORTH_A_STEP = 0.035  # ...if that is at least this share of the margin
SHORT_MOVE = 1.7  # between epsilons that differ by a smaller factor, the perturbation is rescaled
AGE_AFTER_A_SHORT_MOVE = 2  # steps
SHARPNESS = 4.0  # of the loss, after the first step: the nearest class is the cheapest to reach
TOLERANCE_GROWS_BY = 0.01  # at least, after each claim that float32 refutes


@dataclass(frozen=True)
class Schedule:
    """How PGD spends its steps at one epsilon."""

    steps: int
    first_step: float  # as a share of the radius
    last_step: float = 0.25  # as a share of the first, which the steps shrink to
    decay: float = 0.7  # of the step size, in a tenth of the steps
    stops_early: bool = True  # once the margin is out of reach
    descends: bool = False  # it tries the epsilon below the one that broke the image, not a guess

    def step_size(self, age: torch.Tensor) -> PerImage:
        shrunk = self.decay ** (10 * age / self.steps)
        return self.first_step * shrunk.clamp(min=self.last_step)


def settle(group: Group, schedule: Schedule) -> Iterator[float]:
    """Searches until every image is settled. After each step it yields the share that is.

    The fast model's successes are only claims. They are confirmed together, at the end, and an
    image whose claim float32 refutes goes back into the search.
    """
    state = group.state
    while True:
        is_open = state.is_open
        waiting = int(is_open.sum())
        if waiting:
            # Open images come first, so the batch stays full: as one settles, the next joins.
            order = is_open.byte().argsort(descending=True, stable=True)
            indices = order[: group.runner.step_batch_size(waiting)]
            state.put(indices, step(group, state.only(indices), schedule))
            yield 1 - waiting / len(is_open)
        elif not _confirm_claims(group):
            break
    near_misses = (state.closest_margin < NEAR_MISS) & (state.closest_at > 0)
    for indices in group.batches(near_misses & (state.closest_at < state.broken)):
        group.confirm(indices, state.closest_at[indices], state.closest[indices])


def reopen(group: Group) -> None:
    """Forgets where the attack gave up, so that another schedule can try there."""
    state = group.state
    state.robust.zero_()
    state.steps.zero_()
    state.age.zero_()


def step(group: Group, before: State, schedule: Schedule) -> State:
    """One gradient for each image. Its first is taken at the clean image."""
    moved = _advance(group, before, schedule)
    state = before.updated(before.gradients > 0, **vars(moved))
    sharpness = torch.where(state.trying == 0, 1.0, SHARPNESS)
    goal = group.runner.goal(state.classes, sharpness[:, None])
    margin, gradient = group.runner.gradient(goal, state.point)
    after = _judge(group, state, margin, gradient, schedule)
    return before.updated(before.is_open, **vars(after))  # a settled image only pads the batch


def _advance(group: Group, state: State, schedule: Schedule) -> State:
    """Chooses each image's epsilon, and takes one step of PGD there."""
    stays = (state.robust < state.trying) & (state.trying < state.claimed)
    wanted = state.claimed - 1 if schedule.descends else _guess(group, state)
    next_epsilon = wanted.minimum(state.claimed - 1).maximum(state.robust + 1)
    trying = torch.where(stays, state.trying, next_epsilon).clamp(max=len(group.radii) - 1)

    # After a short move the rescaled perturbation is nearly right, and so are short steps.
    ratio = group.radii[trying] / group.radii[state.trying].clamp(min=TINY)
    is_short = (ratio > 1 / SHORT_MOVE) & (ratio < SHORT_MOVE)
    scale = torch.where(is_short, ratio, ratio.clamp(max=1))
    point = state.clean + per_pixel(scale) * (state.point - state.clean)
    age = torch.where(is_short, AGE_AFTER_A_SHORT_MOVE, (ratio < 1).long())
    age = torch.where(stays, state.age, age)

    ball = group.ball(trying)
    velocity = with_momentum(state.velocity, state.gradient, MOMENTUM)
    point = ball.step(point, velocity, per_pixel(schedule.step_size(age)))
    point = ball.project(point, state.clean)
    steps = torch.where(stays, state.steps, 0) + 1
    return replace(state, trying=trying, point=point, velocity=velocity, steps=steps, age=age + 1)


def _guess(group: Group, state: State) -> Indices:
    """The epsilon that would break the image if the model were linear around the last point."""
    margin_at_clean = state.margin + _dot(state.gradient, state.point - state.clean)
    unit_step = group.norm.ball(1.0).step(state.clean, state.gradient, 1) - state.clean
    has_room = torch.where(unit_step < 0, state.clean > 0, state.clean < 1)
    slope = _dot(state.gradient, unit_step * has_room)
    needed = margin_at_clean / slope.clamp(min=TINY)

    # Past the boundary the gradient says little, so the guess lies between there and the start.
    share = state.clean_margin / (state.clean_margin - state.margin).clamp(min=TINY)
    needed = torch.where(state.margin < 0, share * group.radii[state.trying], needed)

    at_most = FIRST_AT_MOST * group.norm.radius(group.norm.usual)
    first = (FIRST_GUESS * needed).clamp(max=at_most)
    radius = torch.where(state.trying == 0, first, LATER_GUESS * needed)
    return torch.bucketize(radius, group.radii)


def _judge(
    group: Group, state: State, margin: PerImage, gradient: Pixels, schedule: Schedule
) -> State:
    """Given what was found at the new points: which epsilons broke an image, and which held."""
    is_clean = state.trying == 0
    fooled = ~is_clean & (margin < -state.tolerance)
    gives_up = state.steps >= schedule.steps
    if schedule.stops_early:
        gives_up = gives_up | _is_hopeless(group, state, margin, gradient, schedule)

    state = state.updated(is_clean, clean_margin=margin, clean_gradient=gradient)
    state = state.updated(fooled, claimed=state.trying, claim=state.point, claim_margin=margin)
    state = state.updated(gives_up & ~fooled, robust=state.trying)
    state = group.with_attempt(state, state.trying, state.point, margin, failed=~fooled)
    return replace(
        state,
        margin=margin,
        gradient=gradient,
        gradients=state.gradients + 1,
        dead_gradients=state.dead_gradients + ~gradient.flatten(1).any(1),
    )


def _is_hopeless(
    group: Group, state: State, margin: PerImage, gradient: Pixels, schedule: Schedule
) -> Flags:
    # Were the model linear from here, the best point of the ball would lower the margin by
    # `reach`. That tends to zero as PGD converges (the criterion of Wang et al. 2019).
    ball = group.ball(state.trying)
    best = ball.project(ball.step(state.clean, gradient, 1), state.clean)
    reach = _dot(gradient, best - state.point)
    out_of_reach = margin > OPTIMISM * reach

    # On a rough model it does not, so the last step's gain is carried forward too.
    steps_left = schedule.steps - state.steps
    too_slow = (state.steps > 1) & (margin > steps_left * (state.margin - margin).abs())

    is_close = (margin <= CLOSE * state.clean_margin) & (state.steps < CLOSE_STEPS)

    # Mixup and label smoothing flatten the margin around an image, and it falls steeply further
    # out. The first steps there gain little, and both forecasts above are too low.
    gain = state.clean_margin - margin
    is_on_a_plateau = (reach > UNSETTLED * gain) & (reach > WORTH_A_STEP * margin)

    return (out_of_reach | too_slow) & ~is_close & ~is_on_a_plateau


def _confirm_claims(group: Group) -> bool:
    """Whether there were any."""
    state = group.state
    batches = list(group.batches(state.claimed < state.broken))
    for indices in batches:
        margins = group.confirm(indices, state.claimed[indices], state.claim[indices])
        part = state.only(indices)
        error = margins.nan_to_num() - part.claim_margin  # of the fast model
        refuted = part.updated(
            part.claimed < part.broken,
            trying=part.claimed,
            point=part.claim,
            steps=torch.zeros_like(part.steps),
            claimed=part.broken,
            tolerance=error + TOLERANCE_GROWS_BY,
        )
        state.put(indices, refuted)
    return bool(batches)


def _dot(first: Pixels, second: Pixels) -> PerImage:
    return (first * second).sum((1, 2, 3))
