"""From a model and a labelled set to everything that the audit's report shows."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from importlib.metadata import version

import torch
from PIL import Image, ImageOps

from vitdemo import __version__
from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.images import Picture, to_image, to_pixels
from vitdemo.data.labelled import Example, LabelledSet, Splits, chosen_split
from vitdemo.data.reader import Reader, skip_warnings
from vitdemo.evaluation import shortcuts
from vitdemo.evaluation.classifier import predict, scores_of, warnings_of
from vitdemo.evaluation.corruptions import CORRUPTIONS, damaged
from vitdemo.evaluation.figures import tinted
from vitdemo.evaluation.findings import Copy, Findings, Mistake, Robustness, Row, Shortcuts, Suspect
from vitdemo.evaluation.metrics import Share, calibration
from vitdemo.evaluation.report import SUSPECTS, pictured
from vitdemo.evaluation.robustness import attack_notices, robustness_curve
from vitdemo.evaluation.set_map import laid_out
from vitdemo.evaluation.slices import measures_of, weak_slices
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import default_method, explain
from vitdemo.models.base import ImageModel, digest
from vitdemo.models.classes import for_classes, outputs_of
from vitdemo.models.hardware import answers_to
from vitdemo.notices import About, Notice
from vitdemo.progress import finish

MISTAKES = 9
MAX_COMPARED = 50_000  # images of each other split, in the search for duplicates


@dataclass(frozen=True)
class AuditSettings:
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
Attacker = Callable[[Plan], Iterator[Sweep]]


@dataclass
class _FirstReading:
    """What later parts need of each image, so that none is decoded twice."""

    small: list[torch.Tensor] = field(default_factory=list)
    measures: list[tuple[float, ...]] = field(default_factory=list)
    features: list[torch.Tensor] = field(default_factory=list)

    def look(self, _: Example, picture: Picture) -> None:
        self.small.append(shortcuts.thumbnail(image := to_image(picture)))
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
    data = splits[split]().sample(settings.limit, seed=seed)
    model = for_classes(model, data)
    about = f"{title}, {split} split" if split else title
    seen = _FirstReading()
    findings = yield from _scored(model, data, about, settings, seen)
    readable = {row.file for row in findings.rows}
    data = replace(
        data.only(e for e in data.examples if e.name in readable), missing=(), unlabelled=()
    )
    others = {name: opened for name, opened in splits.items() if name and name != split}

    yield Stage("Looking for weak slices", 0, findings)
    findings = _sliced(findings, data, seen, seed)
    yield Stage("Explaining mistakes", 0, findings)
    findings = yield from _explained(findings, model, data)
    yield Stage("Looking for shortcuts", 0, findings)
    sampled = {name: opened().sample(MAX_COMPARED, seed=seed) for name, opened in others.items()}
    findings = yield from _shortcuts(findings, data, seen, sampled)
    yield Stage("Damaging images", 0, findings)
    findings = yield from _corrupted(findings, model, data.sample(settings.sample, seed=seed), seed)
    yield Stage("Attacking", 0, findings)
    if model.differentiable:
        sample = data.sample(settings.attack_sample, seed=seed)
        findings = yield from _attacked(findings, model, sample, attacker)
    yield Stage("Attacking", 1, replace(findings, finished=True))


def _scored(
    model: ImageModel, data: LabelledSet, about: str, settings: AuditSettings, seen: _FirstReading
) -> Steps:
    for predicted in predict(model, data, seen.look, seen.features):
        yield Stage("Classifying", len(predicted.rows) / len(data))
    (scores, skipped), rows = scores_of([predicted]), predicted.rows
    warnings = [*warnings_of(model, data, rows), *skip_warnings(skipped), *model.notices]
    if not model.differentiable:
        warnings.append(
            Notice(About.LEFT_OUT, f"{model.name} has no gradient, so it was not attacked.")
        )
    suspects = _suspects(rows, model.labels)
    thumbnails = _thumbnails(data, [*pictured(rows), *(each.file for each in suspects[:SUSPECTS])])
    right = [row.target == row.predicted for row in rows]
    calibrated = calibration([row.confidence for row in rows], right)
    record = _record(model, f"{about}: {len(rows):,} images", settings)
    facts = (model.name, record, model.answers, rows, scores, calibrated, skipped, warnings)
    return Findings(
        *facts, data.split, model.trained_on is not None, suspects, thumbnails=thumbnails
    )


def _thumbnails(data: LabelledSet, files: Iterable[str]) -> dict[str, Image.Image]:
    return {
        file: ImageOps.fit(to_image(data.named(file).open()), (128, 128)) for file in set(files)
    }


def _suspects(rows: Sequence[Row], labels: Sequence[str]) -> list[Suspect]:
    """The mistakes by how unlikely the model finds their label (Northcutt et al. 2021)."""
    wrong = (row for row in rows if row.target != row.predicted < len(labels))
    ranked = sorted(wrong, key=lambda row: -row.loss)
    return [Suspect(row.file, labels[row.target], labels[row.predicted]) for row in ranked]


def _sliced(findings: Findings, data: LabelledSet, seen: _FirstReading, seed: int) -> Findings:
    features, facts = (
        torch.cat(seen.features).numpy(),
        [dict(data.facts.get(r.file, ())) for r in findings.rows],
    )
    columns = {name: [each.get(name, "") for each in facts] for name in facts[0]}
    slices = weak_slices(findings.rows, seen.measures, columns, features)
    thumbnails = findings.thumbnails | _thumbnails(
        data, (file for each in slices for file in each.examples)
    )
    return replace(findings, slices=slices, points=laid_out(features, seed), thumbnails=thumbnails)


def _record(model: ImageModel, data: str, settings: AuditSettings) -> dict[str, str]:
    own, parameters = model.preprocess, sum(p.numel() for p in model.parameters())
    libraries = (f"{name} {version(name)}" for name in ("torch", "timm", "transformers", "pillow"))
    weights, limit = digest(model, (own, model.labels))[:12], settings.limit or "none"
    return {
        "Model": f"{model.name}, {parameters:,} parameters, digest {weights}",
        "Input": str(own),
        "Data": data,
        "Settings": f"limit {limit}, seed {settings.seed}, on {model.device.type}",
        "Maps": METHODS[default_method(model)].title,
        "Versions": ", ".join([f"vitdemo {__version__}", *libraries]),
        "Date": date.today().isoformat(),
    }


def _explained(findings: Findings, model: ImageModel, data: LabelledSet) -> Steps:
    wrong = (row for row in findings.rows if row.predicted != row.target)
    surest = sorted(wrong, key=lambda row: -row.confidence)[:MISTAKES]
    mistakes, maps = [], {}
    for number, row in enumerate(surest, 1):
        pixels, classes = model.view(data.named(row.file).open()), (row.predicted, row.target)
        # An answer of several labels, or none, has no map of its own.
        mapped = (index if index < len(model.labels) else row.target for index in classes)
        photo = ImageOps.contain(to_image(pixels[0]), (224, 224))
        grids = (finish(explain(model, pixels, default_method(model), c)).values for c in mapped)
        maps[row.file] = (photo, *(tinted(photo, grid) for grid in grids))
        predicted, label = (model.answers[index] for index in classes)
        mistakes.append(Mistake(row.file, label, predicted, row.confidence))
        yield Stage("Explaining mistakes", number / len(surest))
    return replace(findings, mistakes=mistakes, maps=maps)


def _shortcuts(
    findings: Findings, data: LabelledSet, first: _FirstReading, others: dict[str, LabelledSet]
) -> Steps:
    total, seen = sum(map(len, others.values())), 0
    read: dict[str | None, tuple[list[Example], torch.Tensor]] = {}
    read[None] = list(data.examples), torch.stack(first.small)
    for split, images in others.items():
        examples, small = [], []
        for example, image in Reader(images, needs_one=False):
            examples.append(example)
            small.append(shortcuts.thumbnail(to_image(image)))
            if (seen := seen + 1) % 100 == 0:
                yield Stage("Looking for shortcuts", seen / total)
        if examples:
            read[split] = examples, torch.stack(small)

    def name(split: str | None, example: Example) -> str:
        return f"{example.name}{f' in {split}' if split else ''}"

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
    def predicted(images: list[Image.Image]) -> list[int]:
        return answers_to(model, torch.stack(list(map(to_pixels, images)))).tolist()

    outputs, right = outputs_of(model, sample), []
    for number, (example, image) in enumerate(Reader(sample)):
        versions = damaged(to_image(model.preprocess.view(image)), seed + number)
        right.append([said == outputs[example.label] for said in predicted(versions)])
        yield Stage("Damaging images", len(right) / len(sample))
    shares = map(Share.of, zip(*right, strict=True))
    return replace(findings, corruptions=dict(zip(CORRUPTIONS, shares, strict=True)))


def _attacked(
    findings: Findings, model: ImageModel, sample: LabelledSet, attacker: Attacker
) -> Steps:
    plan = plan_attack(model, sample, AttackSettings())
    for sweep in attacker(plan):
        yield Stage("Attacking", sweep.done)
    curve = robustness_curve(sweep.outcomes, plan.settings.epsilons)
    found = Robustness(len(plan.items), plan.resolution, curve, attack_notices(plan, sweep))
    return replace(findings, robustness=found)
