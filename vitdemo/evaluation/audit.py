"""The audit: its parts in their order, from a model and a labelled set to its findings."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

import torch
from PIL import Image, ImageOps

from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.images import Picture, to_image
from vitdemo.data.labelled import Example, LabelledSet, Splits, chosen_split
from vitdemo.data.reader import skip_warnings
from vitdemo.evaluation.classifier import predict, scores_of, warnings_of
from vitdemo.evaluation.corruptions import score_corruptions
from vitdemo.evaluation.coverage import coverage_of
from vitdemo.evaluation.findings import Findings, Part, Robustness
from vitdemo.evaluation.metrics import calibration
from vitdemo.evaluation.mistakes import explain_mistakes, suspect_labels
from vitdemo.evaluation.report import SUSPECTS, pictured, record_in_words
from vitdemo.evaluation.robustness import attack_notices, robustness_curve
from vitdemo.evaluation.set_classes import shared_classes
from vitdemo.evaluation.set_map import laid_out
from vitdemo.evaluation.shift import cannot_tell_notices, find_shift
from vitdemo.evaluation.shortcuts import find_shortcuts, thumbnail
from vitdemo.evaluation.slices import measures_of, weak_slices
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import for_classes
from vitdemo.notices import About, Notice, warnings_among

MAX_COMPARED = 50_000  # images of each other split, in the search for duplicates
Attacker = Callable[[Plan], Iterator[Sweep]]
Found = TypeVar("Found")


@dataclass(frozen=True)
class AuditSettings:
    split: str | None = None
    limit: int | None = None
    sample: int = 50  # images that are blurred and so on
    attack_sample: int = 20
    seed: int = 0
    target_accuracy: float = 0.95  # for which a threshold of confidence is sought


@dataclass(frozen=True)
class Stage:
    task: str
    done: float
    findings: Findings | None = None  # when there are new ones


@dataclass
class _FirstReading:
    """What later parts need of each image, so that none is decoded twice."""

    thumbnails: list[torch.Tensor] = field(default_factory=list)
    measures: list[tuple[float, ...]] = field(default_factory=list)
    features: list[torch.Tensor] = field(default_factory=list)

    def look(self, _: Example, picture: Picture) -> None:
        image = to_image(picture)
        self.thumbnails.append(thumbnail(image))
        self.measures.append(measures_of(image))


def audit_set(
    model: ImageModel,
    title: str,
    splits: Splits,
    settings: AuditSettings,
    *,
    attacker: Attacker = attack_set,
) -> Iterator[Stage]:
    """Audits one split of the set called `title`, and searches the others for copies."""
    split, seed = chosen_split(title, splits, settings.split), settings.seed
    data = splits[split]()
    model = for_classes(model, data)
    data = shared_classes(data, model).sample(settings.limit, seed=seed)

    first = _FirstReading()
    findings = yield from _staged("Classifying", _classify(model, data, title, settings, first))
    readable = {row.file for row in findings.rows}
    data = data.only(example for example in data.examples if example.name in readable)
    data = replace(data, missing=(), unlabelled=())

    yield Stage("Looking for weak slices", 0, findings)
    findings = _with_slices(findings, data, first, seed)

    part = explain_mistakes(model, data, findings.rows)
    mistakes, maps = yield from _staged("Explaining mistakes", part, findings)
    findings = replace(findings, mistakes=mistakes, maps=maps)

    other_splits = (name for name in splits if name and name != split)
    others = {name: splits[name]().sample(MAX_COMPARED, seed=seed) for name in other_splits}
    search = find_shortcuts(data, torch.stack(first.thumbnails), others)
    shortcuts = yield from _staged("Looking for shortcuts", search, findings)
    findings = replace(findings, shortcuts=shortcuts)

    damage = score_corruptions(model, data.sample(settings.sample, seed=seed), seed)
    corruptions = yield from _staged("Damaging images", damage, findings)
    findings = replace(findings, corruptions=corruptions)

    if model.differentiable:
        attack = _attack(model, data.sample(settings.attack_sample, seed=seed), seed, attacker)
        robustness = yield from _staged("Attacking", attack, findings)
        findings = replace(findings, robustness=robustness)
    yield Stage("Attacking", 1, replace(findings, finished=True))


def _staged(
    task: str, part: Part[Found], so_far: Findings | None = None
) -> Generator[Stage, None, Found]:
    """Shows what has been found so far, and then the progress of the next part."""
    if so_far:
        yield Stage(task, 0, so_far)
    try:
        while True:
            yield Stage(task, next(part))
    except StopIteration as end:
        return end.value
    finally:
        part.close()


def _classify(
    model: ImageModel, data: LabelledSet, title: str, settings: AuditSettings, first: _FirstReading
) -> Part[Findings]:
    for predicted in predict(model, data, first.look, first.features):
        yield len(predicted.rows) / len(data)
    rows = predicted.rows
    scores, skipped = scores_of([predicted])
    notices = [*warnings_of(model, data, rows), *skip_warnings(skipped), *model.notices]
    notices += cannot_tell_notices(model)
    if not model.differentiable:
        sentence = f"{model.name} has no gradient, so it was not attacked."
        notices.append(Notice(About.LEFT_OUT, sentence))

    shift = find_shift(model, rows)
    suspects = suspect_labels(rows, model.labels, shift)
    shown = [*pictured(rows), *(each.file for each in suspects[:SUSPECTS])]
    where = f"{title}, {data.split} split" if data.split else title
    return Findings(
        model=model.name,
        record=record_in_words(
            model, f"{where}: {len(rows):,} images", limit=settings.limit, seed=settings.seed
        ),
        labels=model.answers,
        rows=rows,
        scores=scores,
        calibration=calibration([row.confidence for row in rows], [row.right for row in rows]),
        coverage=coverage_of(rows, settings.target_accuracy),
        shift=shift,
        skipped=skipped,
        unknown_classes=data.unknown_classes,
        notices=notices,
        split=data.split,
        knows_its_training=model.trained_on is not None,
        suspects=suspects,
        thumbnails=_pictures(data, shown),
    )


def _with_slices(
    findings: Findings, data: LabelledSet, first: _FirstReading, seed: int
) -> Findings:
    features = torch.cat(first.features).numpy()
    facts = [dict(data.facts.get(row.file, ())) for row in findings.rows]
    columns = {name: [each.get(name, "") for each in facts] for name in facts[0]}
    slices = weak_slices(findings.rows, first.measures, columns, features)
    examples = _pictures(data, (file for each in slices for file in each.examples))
    return replace(
        findings,
        slices=slices,
        points=laid_out(features, seed),
        thumbnails=findings.thumbnails | examples,
    )


def _attack(
    model: ImageModel, sample: LabelledSet, seed: int, attacker: Attacker
) -> Part[Robustness]:
    plan = plan_attack(model, sample, AttackSettings(seed=seed))
    for sweep in attacker(plan):
        yield sweep.done
    curve = robustness_curve(sweep.outcomes, plan.settings.epsilons)
    notices = attack_notices(plan, sweep)
    return Robustness(len(plan.items), plan.resolution, curve, notices, warnings_among(notices))


def _pictures(data: LabelledSet, files: Iterable[str]) -> dict[str, Image.Image]:
    images = ((file, to_image(data.named(file).open())) for file in set(files))
    return {file: ImageOps.fit(image, (128, 128)) for file, image in images}
