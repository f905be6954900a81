"""Runs a plan, a part of its images at a time, and raises the effort where a check fails."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

import torch

from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.ladder import ladder
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Effort, Outcome, Sweep, Update
from vitdemo.attacks.plan import Plan
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.sweep.checks import effort_for, signs_in

Attack = Callable[[Runner, Sequence[int], AttackSettings], Iterator[Update]]

UNAWARE_SHARE = 0.3  # of the work, roughly
TRIAL_IMAGES = 8  # on which the surrogates are compared...
TRIAL_EPSILON = 1 / 4  # ...at this share of the usual largest epsilon


def attack_set(
    plan: Plan, *, part: int | None = None, start: Sweep | None = None
) -> Iterator[Sweep]:
    """A sweep after every step. It gains outcomes each time that a part of the images is settled.

    Within a part the easy images settle first, so only whole parts are a fair sample. After a
    failed check the outcomes are dropped, and the attack begins again with more effort.

    `part` is the most images in a part. `start` is an earlier sweep of this plan, to go on from.
    """
    sweep = replace(start, cached=False) if start else Sweep(effort=_least_effort(plan))
    if not plan.items:  # there are more processes than images
        yield replace(sweep, done=1.0)
        return
    runner, count = plan.runner(), len(plan.items)
    is_baseline = ATTACKS[plan.settings.attack].is_baseline
    has_surrogate = False
    clock = _Clock(sweep.seconds)
    while len(sweep.outcomes) < count:
        first = len(sweep.outcomes)
        rows = range(first, min(count, first + min(part or count, runner.group_size)))
        try:
            if sweep.signs and not has_surrogate:
                _choose_surrogate(plan, runner)
                has_surrogate = True
            outcomes: dict[int, Outcome] = {}
            unaware: dict[int, Outcome] = {}
            for done in _attack_part(plan, runner, rows, sweep.effort, outcomes, unaware):
                share = (first + 0.99 * done * len(rows)) / count
                yield from clock.paused(replace(sweep, done=share))
        except torch.OutOfMemoryError:
            runner.halve()
            continue
        sweep = _extended(sweep, outcomes, unaware)
        signs = () if is_baseline else signs_in(sweep.outcomes)
        effort = effort_for(signs, sweep.effort)
        if effort > sweep.effort:
            sweep = Sweep(effort=effort, signs=tuple(dict.fromkeys((*sweep.signs, *signs))))
        yield from clock.paused(replace(sweep, done=len(sweep.outcomes) / count))


def merged(shares: Sequence[Sweep]) -> Sweep:
    """One sweep from those of processes that took the items in turn."""

    def interleaved(lists: list[tuple[Outcome, ...]]) -> tuple[Outcome, ...]:
        count = sum(map(len, lists))
        return tuple(lists[number % len(lists)][number // len(lists)] for number in range(count))

    return Sweep(
        outcomes=interleaved([share.outcomes for share in shares]),
        unaware=interleaved([share.unaware for share in shares]),
        effort=max(share.effort for share in shares),
        signs=tuple(dict.fromkeys(sign for share in shares for sign in share.signs)),
        done=1.0,
        seconds=max(share.seconds for share in shares),
        cached=all(share.cached for share in shares),
    )


def _least_effort(plan: Plan) -> Effort:
    """A defence is known to make the loss rough, so no check has to find that out."""
    return Effort.PATIENT if plan.defence and not plan.random else plan.settings.effort


def _choose_surrogate(plan: Plan, runner: Runner) -> None:
    norm = NORMS[plan.settings.norm]
    rows = next(runner.batches(range(min(TRIAL_IMAGES, len(plan.items)))))
    runner.use_best_surrogate(rows, norm.ball(norm.radius(TRIAL_EPSILON * norm.usual)))


def _attack_part(
    plan: Plan,
    runner: Runner,
    rows: range,
    effort: Effort,
    outcomes: dict[int, Outcome],
    unaware: dict[int, Outcome],
) -> Iterator[float]:
    """Yields the share that is done. It fills `outcomes`, and under a defence `unaware` too."""
    settings = plan.settings.at(effort)
    chosen = ATTACKS[settings.attack]
    attack: Attack = resolve_name(chosen.function)
    aware_share = 1 - UNAWARE_SHARE if plan.defence else 1

    for done in _by_size(attack, runner, rows, settings, outcomes):
        yield aware_share * done

    if plan.defence:
        ignoring = attack if chosen.is_baseline else partial(ladder, averages=plan.model.random)
        for done in _by_size(ignoring, runner.unaware(), rows, plan.settings, unaware):
            yield aware_share + UNAWARE_SHARE * done
        if not (chosen.is_baseline or plan.random):
            outcomes |= {row: _stronger(outcomes[row], unaware[row]) for row in rows}


def _extended(sweep: Sweep, outcomes: dict[int, Outcome], unaware: dict[int, Outcome]) -> Sweep:
    new_outcomes = tuple(outcomes[row] for row in sorted(outcomes))
    new_unaware = tuple(replace(unaware[row], perturbations=()) for row in sorted(unaware))
    return replace(
        sweep, outcomes=sweep.outcomes + new_outcomes, unaware=sweep.unaware + new_unaware
    )


def _by_size(
    attack: Attack,
    runner: Runner,
    rows: range,
    settings: AttackSettings,
    outcomes: dict[int, Outcome],
) -> Iterator[float]:
    """Attacks the images of each size in turn, and fills `outcomes`."""
    before = 0
    for alike in runner.images.by_size(rows):
        for update in attack(runner, alike, settings):
            outcomes.update(update.outcomes)
            yield (before + update.done * len(alike)) / len(rows)
        before += len(alike)


def _stronger(aware: Outcome, unaware: Outcome) -> Outcome:
    """An attacker who knows of a defence can do all that one who ignores it does."""
    if sum(aware.robust) <= sum(unaware.robust):
        return aware
    return replace(
        aware,
        predictions=unaware.predictions,
        robust=unaware.robust,
        perturbations=unaware.perturbations,
    )


class _Clock:
    """Counts the attack's own seconds, and not those that its caller spends between two steps."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.resumed = time.perf_counter()

    def paused(self, sweep: Sweep) -> Generator[Sweep, None, None]:
        self.seconds += time.perf_counter() - self.resumed
        yield replace(sweep, seconds=self.seconds)
        self.resumed = time.perf_counter()
