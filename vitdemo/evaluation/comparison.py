"""Two classifiers on the same images. Only those on which they differ tell them apart."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from PIL import Image, ImageOps

from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.images import to_image
from vitdemo.data.labelled import LabelledSet
from vitdemo.evaluation.figures import tinted
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.robustness import CurvePoint, robustness_curve
from vitdemo.explanations.methods import default_method, explain
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels
from vitdemo.progress import finish

PICTURED, ATTACKED = 8, 20
Z = 1.959964


@dataclass(frozen=True)
class ClassChange:
    label: str
    count: int
    accuracy: tuple[float, float]


@dataclass(frozen=True)
class Differing:
    file: str
    label: str
    predicted: tuple[str, str]
    right: int  # 0 if only the first is, and 1 if only the second


@dataclass(frozen=True)
class Paired:
    models: tuple[str, str]
    count: int
    accuracy: tuple[float, float]
    only_first: int
    only_second: int
    difference: float  # the second's accuracy less the first's
    low: float
    high: float
    p_value: float
    per_class: list[ClassChange]  # those that changed most come first
    differing: list[Differing]


def paired(
    models: Sequence[ImageModel], data: LabelledSet, first: Sequence[Row], second: Sequence[Row]
) -> Paired:
    """McNemar's exact test, and Agresti and Min's 95% interval for the difference."""
    from scipy.stats import binomtest

    counts: Counter[str] = Counter()
    right, differing = (Counter[str](), Counter[str]()), []
    for rows in zip(first, second, strict=True):
        label, hits = data.named(rows[0].file).label, [row.predicted == row.target for row in rows]
        counts[label] += 1
        for tally, hit in zip(right, hits, strict=True):
            tally[label] += hit
        if hits[0] != hits[1]:
            said = (models[0].answers[rows[0].predicted], models[1].answers[rows[1].predicted])
            differing.append(Differing(rows[0].file, label, said, hits.index(True)))
    count, gained = len(first), sum(each.right for each in differing)
    lost, padded = len(differing) - gained, count + 2
    spread = Z * math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / padded)
    return Paired(
        models=(models[0].name, models[1].name),
        count=count,
        accuracy=(right[0].total() / count, right[1].total() / count),
        only_first=lost,
        only_second=gained,
        difference=(gained - lost) / count,
        low=max(-1, (gained - lost - spread) / padded),
        high=min(1, (gained - lost + spread) / padded),
        p_value=float(binomtest(gained, gained + lost).pvalue) if differing else 1.0,
        per_class=[
            ClassChange(name, n, (right[0][name] / n, right[1][name] / n))
            for name, n in sorted(
                counts.items(),
                key=lambda each: -abs(right[0][each[0]] - right[1][each[0]]) / each[1],
            )
        ],
        differing=differing,
    )


def verdict(found: Paired) -> str:
    (first, second), points = found.models, f"{100 * found.difference:+.1f} points"
    tally = (
        f"Only {first} is right on {found.only_first:,}, and only {second} on {found.only_second:,}"
    )
    better = f"{second if found.difference > 0 else first} is the better"
    return (
        f"{better if found.p_value < 0.05 else 'These images cannot tell them apart'}. {tally}: "
        f"{points} ({100 * found.low:+.1f} to {100 * found.high:+.1f}), p = {found.p_value:.2g}."
    )


@dataclass(frozen=True)
class Evidence:
    """What takes more than the one pass: maps, and robustness."""

    # By file: the photo, and each model's map of its own answer.
    pictures: dict[str, tuple[Image.Image, ...]] = field(default_factory=dict)
    curves: tuple[list[CurvePoint] | None, ...] = ()  # None for a model with no gradient
    attacked: int = 0
    done: float = 0.0


def evidence(
    models: Sequence[ImageModel],
    data: LabelledSet,
    found: Paired,
    attacker: Callable[[Plan], Iterator[Sweep]],
) -> Iterator[Evidence]:
    sides = ([each for each in found.differing if each.right == side] for side in (0, 1))
    shown, result = (
        [each for pair in zip_longest(*sides) for each in pair if each][:PICTURED],
        Evidence(),
    )
    for number, each in enumerate(shown, 1):
        photo = data.named(each.file).open()
        maps = (_mapped(model, model.view(photo)) for model in models)
        pictures = (ImageOps.fit(to_image(photo), (160, 160)), *maps)
        yield (
            result := replace(
                result,
                pictures=result.pictures | {each.file: pictures},
                done=0.2 * number / len(shown),
            )
        )
    for place, model in enumerate(models):
        curve = None
        if model.differentiable:
            plan = plan_attack(model, data.sample(ATTACKED), AttackSettings())
            for sweep in attacker(plan):
                yield replace(result, done=0.2 + 0.4 * (place + sweep.done))
            curve = robustness_curve(sweep.outcomes, plan.settings.epsilons)
            result = replace(result, attacked=len(plan.items))
        yield (result := replace(result, curves=(*result.curves, curve), done=0.6 + 0.4 * place))


def _mapped(model: ImageModel, pixels: Pixels) -> Image.Image:
    grid = finish(explain(model, pixels, default_method(model), int(model(pixels).argmax()))).values
    return tinted(ImageOps.contain(to_image(pixels[0]), (160, 160)), grid)
