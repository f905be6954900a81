"""One image up close: what the model makes of it at each epsilon of a sweep, and a file of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from PIL import Image
from torch import Tensor

from vitdemo.attacks.attacked import Perturbations
from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.defences import jpeg
from vitdemo.attacks.fooling.ball import attack_in_ball
from vitdemo.attacks.fooling.png import as_png, rounded
from vitdemo.attacks.fooling.subject import Subject, better
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.plan import Item, Plan, plan_photo
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.sweep.checks import check_notices
from vitdemo.explanations.last_attention import last_attention
from vitdemo.explanations.trace import trace
from vitdemo.models.base import ImageModel
from vitdemo.models.precision import full_precision
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.notices import Notice

JPEG_QUALITY = 90
COARSE_STOPS = 9  # about so many frames come first, spread over the slider


@dataclass(frozen=True)
class Frame:
    scale: float  # the attacked image is the clean one plus so many times the perturbation
    distance: float  # in epsilon's unit
    answer: str
    top: tuple[Prediction, ...]
    attention: Tensor | None


@dataclass(frozen=True)
class AttackedFile:
    png: bytes
    epsilon: float
    predicted: int
    survives_jpeg: bool


@dataclass(frozen=True)
class Closeup:
    plan: Plan
    item: Item
    outcome: Outcome
    clean: Tensor  # (channels, h, w), as it was attacked
    view: Tensor  # the clean image at the model's size, which the attention maps lie on
    frames: tuple[Frame | None, ...]  # for each epsilon
    file: AttackedFile | None = None
    file_sought: bool = False
    notices: tuple[Notice, ...] = ()  # from the checks of a photo's own sweep

    @property
    def breaks_at(self) -> int | None:
        return self.outcome.breaks_at

    @property
    def fooled(self) -> tuple[bool, ...]:
        return tuple(share < 0.5 for share in self.outcome.robust)

    @property
    def targeted(self) -> bool:
        return self.plan.goal is not None

    @property
    def label(self) -> str:
        """The class to leave or, if `targeted`, to reach."""
        goal = self.plan.goal
        return self.plan.model.answers[self.item.target if goal is None else goal]


def closeup_of_photo(
    model: ImageModel, photo: Image.Image, settings: AttackSettings, goal: int | None = None
) -> Iterator[Closeup | None]:
    """None at each step of the photo's sweep, and then the results of `closeup`."""
    plan = plan_photo(model, photo, settings, goal)
    for sweep in attack_set(plan):  # noqa: B007
        yield None
    notices = tuple(check_notices(settings, sweep))
    for result in closeup(plan, plan.items[0], sweep.outcomes[0]):
        yield replace(result, notices=notices)


def closeup(plan: Plan, item: Item, outcome: Outcome) -> Iterator[Closeup]:
    """A result after each frame, and at each step towards the file. It sweeps nothing anew."""
    runner = replace(plan, items=(item,)).runner()
    perturbations = Perturbations(runner, [0], [outcome], plan.settings)
    clean, stops = perturbations.clean, len(plan.settings.epsilons)
    subject = Subject(plan.model, clean, item.target, plan.goal, plan.defence)
    result = Closeup(
        plan=plan,
        item=item,
        outcome=outcome,
        clean=clean[0].cpu(),
        view=plan.model.preprocess.fit(clean)[0].cpu(),
        frames=(None,) * stops,
    )

    last = _last_new_image(outcome, is_baseline=perturbations.is_baseline)
    coarse = range(0, last, max(1, stops // COARSE_STOPS))
    frames = list(result.frames)
    for index in dict.fromkeys([0, last, *coarse, *range(last)]):
        with runner.draws(plan.settings.seed):
            frame = _frame(subject, perturbations, index)
        end = stops if index == last else index + 1
        frames[index:end] = [frame] * (end - index)
        result = replace(result, frames=tuple(frames))
        yield result
    yield from _with_file(result, replace(subject, clean=rounded(clean)))


def _last_new_image(outcome: Outcome, *, is_baseline: bool) -> int:
    """PGD leaves an image as it is once it is broken. A baseline's one step grows with epsilon."""
    final = len(outcome.robust) - 1
    broken = next((index for index, share in enumerate(outcome.robust) if not share), final)
    return final if broken and is_baseline else broken


@torch.no_grad()
def _frame(subject: Subject, perturbations: Perturbations, index: int) -> Frame:
    model, norm = subject.model, perturbations.norm
    scales = perturbations.scales(index)
    attacked = (subject.clean + scales * perturbations.kept(index)).clamp(0, 1)
    distance = norm.ball.size(attacked - subject.clean)

    traced = None
    if model.layout:
        with full_precision(model.device):
            traced = trace(model, subject.defence(attacked) if subject.defence else attacked)
    if subject.is_random:
        logits = subject.logits(attacked).mean(0, keepdim=True)
        answer = perturbations.outcomes[0].predictions[index]
    else:
        logits = traced.logits if traced else subject.logits(attacked)
        answer = int(model.verdicts(logits).argmax())
    return Frame(
        scale=scales.item(),
        distance=distance.item() / norm.unit,
        answer=model.answers[answer],
        top=top_predictions(model, logits, as_shares=not model.multi_label),
        attention=last_attention(traced).cpu() if traced else None,
    )


def _with_file(result: Closeup, subject: Subject) -> Iterator[Closeup]:
    """The search of `vitdemo.fool`, begun from the perturbation that broke the image."""
    settings, index = result.plan.settings, result.breaks_at
    best = None
    if index:
        norm = NORMS[settings.norm]
        attempts = attack_in_ball(
            subject,
            norm.file_epsilons(*settings.epsilons[index - 1 : index + 1]),
            norm=norm,
            direction=result.outcome.perturbation(index, subject.clean),
            descends=not ATTACKS[settings.attack].is_baseline,
        )
        for attempt in attempts:
            best = better(best, attempt)
            yield result
    if best and best.succeeded and best.epsilon:
        file = AttackedFile(
            png=as_png(best.pixels, subject.model.preprocess),
            epsilon=best.epsilon,
            predicted=best.answer,
            survives_jpeg=subject.is_fooled_by(subject.answer_to(jpeg(best.pixels, JPEG_QUALITY))),
        )
        result = replace(result, file=file)
    yield replace(result, file_sought=True)
