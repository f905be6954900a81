"""The order of a sweep's work, for one group of images."""

from collections.abc import Iterable, Iterator, Sequence

from vitdemo.attacks.ladder import ladder
from vitdemo.attacks.outcome import Effort, Update
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.sweep.checks import effort_for, signs_in
from vitdemo.attacks.sweep.group import Group
from vitdemo.attacks.sweep.probes import probe
from vitdemo.attacks.sweep.search import Schedule, reopen, settle
from vitdemo.attacks.sweep.thorough import try_harder

PATIENCE = 4  # times the usual steps
PATIENT_STEP = 0.3


def sweep(runner: Runner, rows: Sequence[int], settings: AttackSettings) -> Iterator[Update]:
    if runner.random:
        yield from ladder(runner, rows, settings, averages=True)
        return
    group = Group(runner, rows, settings)
    is_patient = settings.effort >= Effort.PATIENT
    # Each stage's end, as a rough share of the work.
    patient_end = 0.3 if settings.tries_harder else 0.95
    quick_end = patient_end / 5 if is_patient else patient_end

    for _ in group.classify_clean():
        yield Update(0)

    quick = Schedule(settings.steps, settings.step_size, stops_early=settings.stops_early)
    yield from _between(0, quick_end, settle(group, quick))

    if is_patient:
        reopen(group)
        yield from _between(quick_end, patient_end, settle(group, _patient(settings)))

    for _ in probe(group):
        yield Update(patient_end)

    outcomes = group.outcomes()
    will_run_again = effort_for(signs_in(outcomes.values()), settings.effort) > settings.effort
    if settings.tries_harder and not will_run_again:
        yield from _between(patient_end, 1, try_harder(group))
        outcomes = group.outcomes()
    yield Update(1, outcomes)


def _patient(settings: AttackSettings) -> Schedule:
    """On a rough loss one gradient says little, so PGD takes many short steps, and all of them."""
    return Schedule(
        steps=PATIENCE * settings.steps,
        first_step=PATIENT_STEP * settings.step_size,
        decay=0.85,
        stops_early=False,
        descends=True,
    )


def _between(start: float, end: float, shares: Iterable[float]) -> Iterator[Update]:
    for share in shares:
        yield Update(start + share * (end - start))
