"""What `attack` gives: one model's robustness curve, or several side by side."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from vitdemo.api.results import FIGURES, Result, about, of_split, text_table
from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.norms import NORMS, written
from vitdemo.attacks.outcome import Outcome, Sweep
from vitdemo.attacks.plan import Item, Plan
from vitdemo.attacks.settings import AttackSettings, Resolution
from vitdemo.attacks.sweep.checks import UPPER_BOUND, run_checks
from vitdemo.data.tables import as_csv
from vitdemo.evaluation.robustness import CurvePoint, attack_notices, robustness_curve, set_warnings
from vitdemo.notices import About, Notice
from vitdemo.storage import write_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

POINT_COLUMNS = [each.name for each in fields(CurvePoint)]


@dataclass(frozen=True)
class AttackedImage:
    file: str
    label: str
    breaking_epsilon: float | None  # 0 if it was never right, and None if no epsilon broke it
    predicted: str | None  # at that epsilon

    @classmethod
    def of(cls, plan: Plan, item: Item, outcome: Outcome) -> Self:
        answers, index = plan.model.answers, outcome.breaks_at
        if index is None:
            return cls(item.name, answers[item.target], None, None)
        predicted = answers[outcome.predictions[index]]
        return cls(item.name, answers[item.target], plan.settings.epsilons[index], predicted)


IMAGE_COLUMNS = [each.name for each in fields(AttackedImage)]


@dataclass(frozen=True)
class _Curves(Result):
    @property
    def in_doubt(self) -> bool:
        """Whether a check on the attack failed, and no remedy for it helped."""
        raise NotImplementedError

    def save(self, path: str | Path) -> Path:
        """A CSV holds the curve. Each image's breaking epsilon goes beside it, in *-images.csv."""
        path = self.check_path(path, self.inputs)
        if path.suffix.lower() == ".csv":
            beside = self.check_path(path.with_stem(f"{path.stem}-images"), self.inputs)
            write_bytes(beside, as_csv(self._image_table()).encode("utf-8-sig", errors="replace"))
        return super().save(path)

    def _image_table(self) -> Iterable[Iterable[object]]:
        raise NotImplementedError


@dataclass(frozen=True)
class RobustnessCurve(_Curves):
    suffixes = (*FIGURES, ".json", ".csv", ".html")
    attack: str
    norm: str
    defence: str | None
    resolution: Resolution
    count: int
    split: str | None
    skipped: int
    skipped_files: tuple[str, ...]
    clean_accuracy: float
    curve: tuple[CurvePoint, ...]
    unaware: tuple[CurvePoint, ...] | None  # against an attacker who ignores the defence
    images: tuple[AttackedImage, ...]
    gradient_evaluations: int
    seconds: float
    cached: bool
    saved_accuracy: float | None  # of the set as it was written, under `save_at`
    plan: Plan = field(repr=False, kw_only=True)
    sweep: Sweep = field(repr=False, kw_only=True)

    @classmethod
    def of(
        cls,
        plan: Plan,
        sweep: Sweep,
        saved_accuracy: float | None = None,
        *notices: Notice,
        **asked: Any,
    ) -> Self:
        """`asked` is what the record needs and the plan does not hold: the data, the limit."""
        settings = plan.settings
        curve = robustness_curve(sweep.outcomes, settings.epsilons)
        resolution: Resolution = "native" if plan.native else "model"
        pairs = zip(plan.items, sweep.outcomes, strict=True)
        return cls(
            attack=settings.attack,
            norm=settings.norm,
            defence=settings.defence,
            resolution=resolution,
            count=len(plan.items),
            split=plan.split,
            skipped=len(plan.skipped),
            skipped_files=plan.skipped,
            clean_accuracy=curve[0].accuracy,
            curve=tuple(curve),
            unaware=tuple(robustness_curve(sweep.unaware, settings.epsilons)) or None,
            images=tuple(AttackedImage.of(plan, item, outcome) for item, outcome in pairs),
            gradient_evaluations=sum(each.gradients for each in (*sweep.outcomes, *sweep.unaware)),
            seconds=sweep.seconds,
            cached=sweep.cached,
            saved_accuracy=saved_accuracy,
            plan=plan,
            sweep=sweep,
            **about(
                plan.model,
                *notices,
                *attack_notices(plan, sweep),
                *set_warnings(plan, sweep),
                resolution=resolution,
                split=plan.split,
                **attack_record(settings),
                **asked,
            ),
        )

    @property
    def in_doubt(self) -> bool:
        return not all(check.passed for check in run_checks(self.plan.settings, self.sweep))

    @property
    def _subject(self) -> str:
        return f"{self.model} behind {self.plan.defence}" if self.defence else self.model

    @property
    def _images(self) -> str:
        return f"{self.count:,} images{of_split(self.split)}, at {self.plan.resolution}"

    def __str__(self) -> str:
        header = [f"epsilon {NORMS[self.norm].unit_name}", "accuracy", "95% interval"]
        rows = [
            [
                written(point.epsilon),
                f"{point.accuracy:.1%}",
                f"{point.low:.1%} to {point.high:.1%}",
            ]
            for point in self.curve
        ]
        if self.unaware:
            header.append("if the attacker ignores the defence")
            for row, point in zip(rows, self.unaware, strict=True):
                row.append(f"{point.accuracy:.1%}")
        cached = " (cached)" if self.cached else ""
        checks = run_checks(self.plan.settings, self.sweep)
        lines = [
            f"{ATTACKS[self.attack].title} on {self._subject}, {self._images}",
            text_table(header, rows),
            f"{self.gradient_evaluations:,} gradients in {self.seconds:.1f} s{cached}.",
            *(check.text for check in checks),
            UPPER_BOUND,
        ]
        if self.saved_accuracy is not None:
            lines.append(f"On the saved set, accuracy is {self.saved_accuracy:.1%}.")
        return "\n".join(lines)

    def _table(self) -> Iterable[Iterable[object]]:
        yield [*POINT_COLUMNS, "unaware_accuracy"] if self.unaware else POINT_COLUMNS
        for index, point in enumerate(self.curve):
            yield (
                [*astuple(point), self.unaware[index].accuracy] if self.unaware else astuple(point)
            )

    def _image_table(self) -> Iterable[Iterable[object]]:
        return [IMAGE_COLUMNS, *map(astuple, self.images)]

    def _figure(self) -> "Figure":
        from vitdemo.evaluation.figures import robustness_curves

        title = f"{self._subject}, {self._images}"
        name = ATTACKS[self.attack].title
        if not self.unaware:
            return robustness_curves({name: self.curve}, title, self.norm, self.warnings)
        ignoring = f"{name} that ignores the defence"
        curves = {f"{name} that knows the defence": self.curve, ignoring: self.unaware}
        return robustness_curves(curves, title, self.norm, self.warnings)

    def _message(self) -> object:
        from vitdemo.views.robustness import Robustness

        return Robustness.of(self.plan, self.sweep)


@dataclass(frozen=True)
class RobustnessCurves(_Curves):
    """Several models under one attack, on the same images."""

    suffixes = (*FIGURES, ".json", ".csv")
    models: tuple[str, ...]
    results: tuple[RobustnessCurve, ...]

    @classmethod
    def of(cls, results: Sequence[RobustnessCurve]) -> Self:
        names = distinct_names([result.model for result in results])
        notices = notices_by_model(names, [result.notices for result in results])
        return cls(
            model=results[0].model,
            models=names,
            results=tuple(results),
            notices=tuple(notices),
            record=results[0].record | {"models": [result.record for result in results]},
            inputs=tuple(path for result in results for path in result.inputs),
        )

    @property
    def in_doubt(self) -> bool:
        return any(result.in_doubt for result in self.results)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"results": [result.to_dict() for result in self.results]}

    @property
    def _title(self) -> str:
        first = self.results[0]
        title = f"{ATTACKS[first.attack].title} on {first.count:,} images{of_split(first.split)}"
        return f"{title}, behind {first.plan.defence}" if first.defence else title

    @property
    def _curves(self) -> dict[str, Sequence[CurvePoint]]:
        curves: dict[str, Sequence[CurvePoint]] = {}
        for name, result in zip(self.models, self.results, strict=True):
            curves[name] = result.curve
            if result.unaware:
                curves[f"{name}, defence ignored"] = result.unaware
        return curves

    def __str__(self) -> str:
        curves = self._curves
        header = [f"epsilon {NORMS[self.results[0].norm].unit_name}", *curves]
        rows = [
            [written(points[0].epsilon), *map(_with_interval, points)]
            for points in zip(*curves.values(), strict=True)
        ]
        lines = [f"{self._title}. Accuracy, with its 95% interval.", text_table(header, rows)]
        for name, result in zip(self.models, self.results, strict=True):
            doubt = " Its curve is in doubt." if result.in_doubt else ""
            lines.append(f"{name} was attacked at {result.plan.resolution}.{doubt}")
        return "\n".join([*lines, UPPER_BOUND])

    def _table(self) -> Iterable[Iterable[object]]:
        return self._stacked([result._table() for result in self.results])

    def _image_table(self) -> Iterable[Iterable[object]]:
        return self._stacked([result._image_table() for result in self.results])

    def _stacked(self, tables: Sequence[Iterable[Iterable[object]]]) -> list[list[object]]:
        listed = [list(table) for table in tables]
        stacked: list[list[object]] = [["model", *listed[0][0]]]
        for name, table in zip(self.models, listed, strict=True):
            stacked += [[name, *row] for row in table[1:]]
        return stacked

    def _figure(self) -> "Figure":
        from vitdemo.evaluation.figures import robustness_curves

        return robustness_curves(self._curves, self._title, self.results[0].norm, self.warnings)


def attack_record(settings: AttackSettings) -> dict[str, Any]:
    """The settings, under the names of `attack`'s keywords."""
    names = ("attack", "norm", "defence", "epsilons", "steps", "step_size", "restarts", "seed")
    return {name: vars(settings)[name] for name in names}


def distinct_names(names: Sequence[str]) -> tuple[str, ...]:
    """Wrapped modules may share a name. Those are numbered."""
    counts = Counter(names)
    numbered = enumerate(names, 1)
    return tuple(f"{name} ({place})" if counts[name] > 1 else name for place, name in numbered)


def notices_by_model(names: Sequence[str], notices: Sequence[Sequence[Notice]]) -> list[Notice]:
    """One about the set is said once. One about a model names it."""
    of_all = [
        notice
        for notice in notices[0]
        if notice.kind is not About.MASKED_GRADIENTS and all(notice in each for each in notices)
    ]
    named = [
        notice.of(name)
        for name, its_notices in zip(names, notices, strict=True)
        for notice in its_notices
        if notice not in of_all
    ]
    return [*of_all, *named]


def _with_interval(point: CurvePoint) -> str:
    return f"{point.accuracy:.1%} ({100 * point.low:.0f} to {100 * point.high:.0f})"
