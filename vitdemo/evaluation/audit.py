"""From a model and a labelled set to everything that the audit's report shows."""

from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from datetime import date
from importlib.metadata import version
from pathlib import Path

import torch
from PIL import Image, ImageOps

from vitdemo import __version__
from vitdemo.api.cache import cached_attack
from vitdemo.api.models import ModelRef, image_model, notices_of
from vitdemo.attacks.checks import run_checks
from vitdemo.attacks.outcome import LADDER
from vitdemo.attacks.plan import Settings, plan_attack
from vitdemo.data.images import open_image, to_image, to_pixels
from vitdemo.data.labelled import Example, LabelledSet, chosen_split, splits_of
from vitdemo.evaluation import shortcuts
from vitdemo.evaluation.classifier import predict, scores_of
from vitdemo.evaluation.corruptions import CORRUPTIONS, damaged
from vitdemo.evaluation.figures import tinted
from vitdemo.evaluation.findings import Copy, Findings, Mistake, Robustness, Shortcuts
from vitdemo.evaluation.metrics import Share, calibration, robustness_curve
from vitdemo.evaluation.report import pictured
from vitdemo.explanations.methods import METHODS, default_method, explain
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import Reader, chance_warnings, for_classes, outputs_of, skip_warnings
from vitdemo.progress import finish

MISTAKES = 9
MOST_COMPARED = 50_000  # images of each other split, in the search for duplicates


@dataclass(frozen=True)
class Scope:
    split: str | None = None
    limit: int | None = None
    sample: int = 50  # images that are blurred and so on
    attack_sample: int = 20
    seed: int = 0


@dataclass(frozen=True)
class Stage:
    task: str
    done: float
    findings: Findings | None = None  # when there are new ones


Steps = Generator[Stage, None, Findings]


def audit(
    ref: ModelRef, source: str | Path, scope: Scope, *, scratch: Path | None = None
) -> Iterator[Stage]:
    splits = splits_of(source, scratch)
    split = chosen_split(source, splits, scope.split)
    data = splits[split]().sample(scope.limit, seed=scope.seed)
    ref = for_classes(ref, data)
    about = f"{Path(source).resolve().name}{f', {split} split' if split else ''}"
    findings = yield from _scored(ref, data, about, scope)
    readable = {row.file for row in findings.rows}
    data = replace(data.only(e for e in data.examples if data.name_of(e) in readable), missing=())
    others = {name: opened for name, opened in splits.items() if name and name != split}

    yield Stage("Explaining mistakes", 0, findings)
    findings = yield from _explained(findings, image_model(ref), data)
    yield Stage("Looking for shortcuts", 0, findings)
    sampled = {n: opened().sample(MOST_COMPARED, seed=scope.seed) for n, opened in others.items()}
    findings = yield from _shortcuts(findings, data, sampled)
    yield Stage("Damaging images", 0, findings)
    sample = data.sample(scope.sample, seed=scope.seed)
    findings = yield from _corrupted(findings, image_model(ref), sample, scope.seed)
    yield Stage("Attacking", 0, findings)
    findings = yield from _attacked(
        findings, ref, data.sample(scope.attack_sample, seed=scope.seed)
    )
    yield Stage("Attacking", 1, findings)


def _scored(ref: ModelRef, data: LabelledSet, about: str, scope: Scope) -> Steps:
    for predictions in predict(ref, data):
        yield Stage("Classifying", len(predictions.rows) / len(data))
    (scores, skipped), rows, model = scores_of([predictions]), predictions.rows, image_model(ref)
    warnings = chance_warnings(scores.accuracy, scores.count, len(model.labels))
    warnings += [*skip_warnings(skipped), *notices_of(ref)]
    thumbnails = {
        file: ImageOps.fit(open_image(data.root / file), (128, 128)) for file in pictured(rows)
    }
    right = [row.target == row.predicted for row in rows]
    calibrated = calibration([row.confidence for row in rows], right)
    record = _record(model, f"{about}: {len(rows):,} images", scope)
    facts = (ref.title, record, model.labels, rows, scores, calibrated, skipped, warnings)
    return Findings(*facts, thumbnails=thumbnails)


def _record(model: ImageModel, data: str, scope: Scope) -> dict[str, str]:
    own, parameters = model.preprocess, sum(p.numel() for p in model.parameters())
    fit = f"centre crop of {own.crop:.1%}" if own.keep_aspect else "squashed"
    libraries = (f"{name} {version(name)}" for name in ("torch", "timm", "transformers", "pillow"))
    return {
        "Model": f"{model.name}, {parameters:,} parameters, digest {model.fingerprint()[:12]}",
        "Input": f"{own.size[1]} × {own.size[0]} px, {fit}, mean {own.mean}, std {own.std}",
        "Data": data,
        "Settings": f"limit {scope.limit or 'none'}, seed {scope.seed}, on {model.device.type}",
        "Maps": METHODS[default_method(model)].title,
        "Versions": ", ".join([f"vitdemo {__version__}", *libraries]),
        "Date": date.today().isoformat(),
    }


def _explained(findings: Findings, model: ImageModel, data: LabelledSet) -> Steps:
    wrong = (row for row in findings.rows if row.predicted != row.target)
    surest = sorted(wrong, key=lambda row: -row.confidence)[:MISTAKES]
    mistakes, maps = [], {}
    for number, row in enumerate(surest, 1):
        pixels, classes = model.view(open_image(data.root / row.file)), (row.predicted, row.target)
        photo = ImageOps.contain(to_image(pixels[0]), (224, 224))
        grids = (finish(explain(model, pixels, default_method(model), c)).values for c in classes)
        maps[row.file] = (photo, *(tinted(photo, grid) for grid in grids))
        predicted, label = (model.labels[index] for index in classes)
        mistakes.append(Mistake(row.file, label, predicted, row.confidence))
        yield Stage("Explaining mistakes", number / len(surest))
    return replace(findings, mistakes=mistakes, maps=maps)


def _shortcuts(findings: Findings, data: LabelledSet, others: dict[str, LabelledSet]) -> Steps:
    sets: dict[str | None, LabelledSet] = {None: data} | others
    total, seen = sum(map(len, sets.values())), 0
    read: dict[str | None, tuple[list[Example], torch.Tensor]] = {}
    for split, images in sets.items():
        examples, small = [], []
        for example, image in Reader(images, needs_one=False):
            examples.append(example)
            small.append(shortcuts.thumbnail(image))
            if (seen := seen + 1) % 100 == 0:
                yield Stage("Looking for shortcuts", seen / total)
        if examples:
            read[split] = examples, torch.stack(small)

    def name(split: str | None, example: Example) -> str:
        return f"{sets[split].name_of(example)}{f' in {split}' if split else ''}"

    own, ours = read[None]
    duplicates = [
        Copy(name(None, own[a]), own[a].label, name(split, them[b]), them[b].label, split)
        for split, (them, theirs) in read.items()
        for a, b in shortcuts.copies(ours, theirs)
    ]
    teacher = "train" if "train" in read else None
    compared = {split: len(examples) for split, (examples, _) in read.items() if split}
    commonest = max(Counter(example.label for example in own).values()) / len(own)
    found = Shortcuts(compared, duplicates, _border(read[None], read[teacher]), teacher, commonest)
    return replace(findings, shortcuts=found)


def _border(*sets: tuple[list[Example], torch.Tensor]) -> Share | None:
    (own, ours), (voters, theirs) = sets
    if len(voters) < 2:
        return None
    names = sorted({example.label for example in voters})
    numbers = {name: number for number, name in enumerate(names)}
    classes = torch.tensor([numbers[example.label] for example in voters])
    guesses = shortcuts.guessed_from_borders(ours, theirs, classes).tolist()
    return Share.of([names[n] == example.label for n, example in zip(guesses, own, strict=True)])


def _corrupted(findings: Findings, model: ImageModel, sample: LabelledSet, seed: int) -> Steps:
    @torch.no_grad()
    def predicted(images: list[Image.Image]) -> list[int]:
        return model(torch.stack(list(map(to_pixels, images))).to(model.device)).argmax(1).tolist()

    outputs, right = outputs_of(model, sample), []
    for number, (example, image) in enumerate(Reader(sample)):
        versions = damaged(to_image(model.preprocess.view(image)), seed + number)
        right.append([said == outputs[example.label] for said in predicted(versions)])
        yield Stage("Damaging images", len(right) / len(sample))
    shares = map(Share.of, zip(*right, strict=True))
    return replace(findings, corruptions=dict(zip(CORRUPTIONS, shares, strict=True)))


def _attacked(findings: Findings, ref: ModelRef, sample: LabelledSet) -> Steps:
    plan = plan_attack(ref, sample, Settings())
    for sweep in cached_attack(plan):
        yield Stage("Attacking", sweep.done)
    curve = robustness_curve(sweep.outcomes, LADDER)
    failed = [check.text for check in run_checks(sweep.outcomes, LADDER, "pgd") if not check.passed]
    return replace(findings, robustness=Robustness(len(plan.items), plan.resolution, curve, failed))
