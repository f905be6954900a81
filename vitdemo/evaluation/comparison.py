"""Two classifiers on the same images. Only those on which they differ tell them apart."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from PIL import Image, ImageOps

from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.images import to_image
from vitdemo.data.labelled import LabelledSet
from vitdemo.evaluation.figures import tinted
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.robustness import CurvePoint, attack_notices, robustness_curve
from vitdemo.evaluation.runs import History, distinct_names, history_of
from vitdemo.explanations.methods import default_method, explain
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels
from vitdemo.notices import About, Notice
from vitdemo.progress import finish

PICTURED, ATTACKED = 8, 20
MAPS_SHARE = 0.2  # of the time for the evidence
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
    histories: tuple[History, ...]  # empty for a model that vitdemo did not train


def paired(
    models: Sequence[ImageModel], data: LabelledSet, first: Sequence[Row], second: Sequence[Row]
) -> Paired:
    """McNemar's exact test, and Agresti and Min's 95% interval for the difference."""
    from scipy.stats import binomtest

    counts: Counter[str] = Counter()
    first_right: Counter[str] = Counter()
    second_right: Counter[str] = Counter()
    differing = []
    for one, two in zip(first, second, strict=True):
        label = data.named(one.file).label
        hits = one.predicted == one.target, two.predicted == two.target
        counts[label] += 1
        first_right[label] += hits[0]
        second_right[label] += hits[1]
        if hits[0] != hits[1]:
            predicted = models[0].answers[one.predicted], models[1].answers[two.predicted]
            differing.append(Differing(one.file, label, predicted, hits.index(True)))

    per_class = [
        ClassChange(name, count, (first_right[name] / count, second_right[name] / count))
        for name, count in counts.items()
    ]
    per_class.sort(key=lambda each: -abs(each.accuracy[0] - each.accuracy[1]))
    count = counts.total()
    gained = sum(each.right for each in differing)
    lost = len(differing) - gained
    padded = count + 2  # by half an image in each cell of the table
    spread = Z * math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / padded)
    return Paired(
        models=distinct_names(models),
        count=count,
        accuracy=(first_right.total() / count, second_right.total() / count),
        only_first=lost,
        only_second=gained,
        difference=(gained - lost) / count,
        low=max(-1, (gained - lost - spread) / padded),
        high=min(1, (gained - lost + spread) / padded),
        p_value=float(binomtest(gained, gained + lost).pvalue) if differing else 1.0,
        per_class=per_class,
        differing=differing,
        histories=tuple(map(history_of, models)),
    )


def verdict(found: Paired) -> str:
    """It speaks from the side of the model that leads, so that the lead is never negative."""
    first, second = found.models
    if found.difference >= 0:
        leader, low, high = second, 100 * found.low, 100 * found.high
    else:
        leader, low, high = first, -100 * found.high, -100 * found.low
    lead = f"{abs(100 * found.difference):.1f} points"
    test = f"(95% interval {low:.1f} to {high:.1f}, p = {found.p_value:.2g})"
    if found.p_value < 0.05:
        judgement = f"{leader} is the better, by {lead} {test}."
    elif found.difference:
        judgement = f"These images cannot tell them apart: {leader} leads by {lead} {test}."
    else:
        judgement = f"These images cannot tell them apart: they tie {test}."
    return (
        f"{judgement} Only {first} is right on {found.only_first:,}, and only {second} on "
        f"{found.only_second:,}."
    )


@dataclass(frozen=True)
class Evidence:
    """What takes more than the one pass: maps, and robustness."""

    # By file: the photo, and each model's map of its own answer.
    pictures: dict[str, tuple[Image.Image, ...]] = field(default_factory=dict)
    curves: tuple[list[CurvePoint] | None, ...] = ()  # None for a model with no gradient
    attacked: int = 0
    notices: tuple[Notice, ...] = ()  # of the attacks' checks
    done: float = 0.0


def evidence(
    models: Sequence[ImageModel],
    data: LabelledSet,
    found: Paired,
    attacker: Callable[[Plan], Iterator[Sweep]],
    *,
    seed: int = 0,
) -> Iterator[Evidence]:
    by_side = ([each for each in found.differing if each.right == side] for side in (0, 1))
    shown = [each for pair in zip_longest(*by_side) for each in pair if each][:PICTURED]
    pictures = {}
    for each in shown:
        photo = data.named(each.file).open()
        maps = [_mapped(model, model.view(photo)) for model in models]
        pictures[each.file] = (ImageOps.fit(to_image(photo), (160, 160)), *maps)
        yield Evidence(done=MAPS_SHARE * len(pictures) / len(shown))

    curves: list[list[CurvePoint] | None] = []
    notices, attacked = [], 0
    for name, model in zip(found.models, models, strict=True):
        if not model.differentiable:
            curves.append(None)
            notices.append(Notice(About.METHOD, f"{name} has no gradient, so it is not attacked."))
            continue
        plan = plan_attack(model, data.sample(ATTACKED, seed=seed), AttackSettings(seed=seed))
        for sweep in attacker(plan):
            yield Evidence(done=MAPS_SHARE + (1 - MAPS_SHARE) * (len(curves) + sweep.done) / 2)
        curves.append(robustness_curve(sweep.outcomes, plan.settings.epsilons))
        notices += [notice.of(name) for notice in attack_notices(plan, sweep)]
        attacked = len(plan.items)
    yield Evidence(pictures, tuple(curves), attacked, tuple(notices), done=1)


def _mapped(model: ImageModel, pixels: Pixels) -> Image.Image:
    grid = finish(explain(model, pixels, default_method(model), int(model(pixels).argmax()))).values
    return tinted(ImageOps.contain(to_image(pixels[0]), (160, 160)), grid)
