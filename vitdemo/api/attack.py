"""`attack`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from vitdemo.api.cache import cached_attack
from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_set, model_for_set
from vitdemo.api.processes import Processes
from vitdemo.api.results import FIGURES, Result, about, of_split, text_table
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.checks import UPPER_BOUND, run_checks
from vitdemo.attacks.norms import NORMS, written
from vitdemo.attacks.plan import Plan, Sweep, merged, plan_attack
from vitdemo.attacks.saving import Destination
from vitdemo.attacks.settings import AttackSettings, Resolution, parse_epsilons
from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.evaluation.robustness import failed_checks, robustness_curve, set_warnings
from vitdemo.notices import announce
from vitdemo.progress import is_first_process, with_progress_bar

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Point:
    epsilon: float
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class RobustnessCurve(Result):
    suffixes = (*FIGURES, ".json", ".csv", ".html")
    attack: str
    norm: str
    resolution: Resolution
    count: int
    split: str | None
    skipped: int
    skipped_files: tuple[str, ...]
    clean_accuracy: float
    curve: tuple[Point, ...]
    gradient_evaluations: int
    seconds: float
    cached: bool
    saved_accuracy: float | None  # of the set as it was written, under `save_at`
    plan: Plan = field(repr=False, kw_only=True)
    sweep: Sweep = field(repr=False, kw_only=True)

    @classmethod
    def of(cls, plan: Plan, sweep: Sweep, saved_accuracy: float | None = None) -> Self:
        curve = robustness_curve(sweep.outcomes, plan.settings.epsilons)
        return cls(
            attack=plan.settings.attack,
            norm=plan.settings.norm,
            resolution="native" if plan.native else "model",
            count=len(plan.items),
            split=plan.split,
            skipped=len(plan.skipped),
            skipped_files=plan.skipped,
            clean_accuracy=curve[0].accuracy,
            curve=tuple(Point(p.epsilon, p.accuracy, p.low, p.high) for p in curve),
            gradient_evaluations=sum(outcome.gradients for outcome in sweep.outcomes),
            seconds=sweep.seconds,
            cached=sweep.cached,
            saved_accuracy=saved_accuracy,
            plan=plan,
            sweep=sweep,
            **about(plan.model, *failed_checks(plan, sweep), *set_warnings(plan, sweep)),
        )

    @property
    def _title(self) -> str:
        return (
            f"{self.model}, {self.count:,} images{of_split(self.split)}, at {self.plan.resolution}"
        )

    def __str__(self) -> str:
        rows = (
            (written(p.epsilon), f"{p.accuracy:.1%}", f"{p.low:.1%} to {p.high:.1%}")
            for p in self.curve
        )
        cost = f"{self.gradient_evaluations:,} gradients in {self.seconds:.1f} s"
        checks = run_checks(self.sweep.outcomes, self.plan.settings)
        saved = self.saved_accuracy
        lines = [
            f"{ATTACKS[self.attack].title} on {self._title}",
            text_table((f"epsilon {NORMS[self.norm].unit_name}", "accuracy", "95% interval"), rows),
            f"{cost}{' (cached)' if self.cached else ''}.",
            *(check.text for check in checks if check.passed),
            UPPER_BOUND,
            *(() if saved is None else [f"On the saved set, accuracy is {saved:.1%}."]),
        ]
        return "\n".join(lines)

    def _table(self) -> Iterable[Iterable[object]]:
        return [vars(self.curve[0]), *(vars(point).values() for point in self.curve)]

    def _figure(self) -> "Figure":
        from vitdemo.evaluation.figures import robustness_curves

        curve = robustness_curve(self.sweep.outcomes, self.plan.settings.epsilons)
        return robustness_curves({ATTACKS[self.attack].title: curve}, self._title, self.norm)

    def _message(self) -> object:
        from vitdemo.views.robustness import Robustness

        return Robustness.of(self.plan, self.sweep)


def attack(
    model: AnyModel,
    data: AnyData = "cifar10-samples",
    epsilons: str | float | Iterable[float] | None = None,
    *,
    attack: str = DEFAULT_ATTACK,
    norm: str = "linf",
    thorough: bool = False,
    steps: int | None = None,
    step_size: float | None = None,
    restarts: int | None = None,
    resolution: Resolution | None = None,
    save: str | Path | None = None,
    save_at: str | float | None = None,
    split: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> RobustnessCurve:
    """Accuracy under a white-box attack at each epsilon. L-infinity's are in 255ths.

    `save` keeps each broken image at its least budget or, with `save_at`, all at that epsilon.
    """
    settings = AttackSettings.of(
        attack=attack,
        epsilons=epsilons,
        norm=norm,
        thorough=thorough,
        steps=steps,
        step_size=step_size,
        restarts=restarts,
        resolution=resolution,
        seed=seed,
    )
    at = None if save_at is None else parse_epsilons(save_at, NORMS[norm])[-1]
    if at is not None:
        if not save:
            raise InputError(f"{setting('save_at')} needs a place: give {setting('save')} too.")
        settings = replace(settings, epsilons=tuple(sorted({*settings.epsilons, at})))
    if save:
        (place := Destination(Path(save).expanduser(), at)).check(norm, [model, data])
    images, processes = any_set(data, split, limit, seed), Processes(keywords)
    plan = plan_attack(model_for_set(model, "zero-shot", keywords, images), images, settings)
    plan = place.keeping(plan) if save else plan
    work = cached_attack(replace(plan, items=processes.share(plan.items)))
    sweep = merged(processes.gather(with_progress_bar(work, plan.model.name, lambda so: so.done)))
    saved = None
    if save and is_first_process():
        saved = with_progress_bar(place.write(plan, sweep), "Saving", lambda so: so.done).accuracy
    result = RobustnessCurve.of(plan, sweep, saved)
    announce(result.notices, said=plan.model.notices)
    return result
