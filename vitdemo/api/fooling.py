"""The three attacks of `fool`, each run to its end behind a progress bar."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from vitdemo.attacks.fooling import ball, patch
from vitdemo.attacks.fooling.patch import Cell
from vitdemo.attacks.fooling.png import as_a_new_photo, as_png, rounded
from vitdemo.attacks.fooling.subject import DRAWS, Attempt, Subject, better
from vitdemo.attacks.plan import check_attackable, plan_photo
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.sweep.checks import check_notices
from vitdemo.caller import setting
from vitdemo.captioning import dictation
from vitdemo.data.images import Picture
from vitdemo.errors import InputError
from vitdemo.explanations.cells import grid_of
from vitdemo.models.base import ImageModel
from vitdemo.models.captioner import Captioner
from vitdemo.models.labels import class_index
from vitdemo.notices import About, Notice
from vitdemo.progress import with_progress_bar
from vitdemo.views.dictation import Dictation
from vitdemo.views.fooled import Fooled
from vitdemo.views.hijack import Hijack

CROPPED_AGAIN = (
    'A program that resizes and crops this image again, as it does any photo, gets "{}". The PNG '
    "is already at the model's size, so vitdemo only normalises it. Do the same elsewhere."
)
RANDOM = f"The model is random, so each answer is the commonest of {DRAWS} draws."


@dataclass(frozen=True)
class Fooling:
    """What came of an attack on one photo."""

    original: str  # what the model said before
    target: str | None
    answer: str  # what it says of `pixels`, and of the saved PNG
    succeeded: bool
    epsilon: int | None  # in 255ths: no pixel changed by more. None for a patch
    patch: Cell | None
    steps: int
    pixels: Tensor = field(repr=False)  # (channels, h, w) at the model's size, on the 8-bit grid
    clean: Tensor = field(repr=False)
    png: bytes = field(repr=False)
    message: object = field(repr=False, default=None)  # of the view that shows it

    def summary(self, model: str) -> str:
        where = f" in patch {self.patch}" if self.patch else f", within {self.epsilon}/255"
        spent = f"{self.steps} step{'' if self.steps == 1 else 's'}{where}"
        if self.succeeded and self.answer == self.original:
            return f'{model} says "{self.answer}" with no attack.'
        if self.succeeded:
            return f'After {spent}, {model} says "{self.answer}" in place of "{self.original}".'
        says = "still says" if self.answer == self.original else "says"
        missed = f', and not "{self.target}"' if self.target else ""
        return f'The attack failed. After {spent}, {model} {says} "{self.answer}"{missed}.'


def fool_classifier(
    model: ImageModel,
    photo: Picture,
    target: str | int | None,
    epsilon: int | None,
    cell: Cell | None,
    seed: int,
) -> tuple[Fooling, list[Notice]]:
    check_attackable(model)
    goal = None if target is None else class_index(model, target)
    subject = Subject.of(model, model.view(photo), goal)
    notices: list[Notice] = []
    hijack = None
    if cell:
        best, steps, hijack = _in_patch(subject, cell)
    else:
        best, steps, notices = _in_ball(subject, (epsilon,) if epsilon else ball.EPSILONS, seed)

    # A random model is asked anew, as the best of many attempts may have had lucky draws.
    answer = subject.answer_to(best.pixels)
    best = replace(best, answer=answer, succeeded=subject.is_fooled_by(answer))
    if model.random:
        notices.append(Notice(About.OUTPUTS, RANDOM))
    elif best.succeeded and subject.is_cropped_again:
        cropped = subject.answer_to(as_a_new_photo(best.pixels, model.preprocess))
        if cropped != answer:
            notices.append(
                Notice(About.PREPROCESSING, CROPPED_AGAIN.format(model.answers[cropped]))
            )

    fooling = Fooling(
        original=model.answers[subject.original],
        target=None if goal is None else model.answers[goal],
        answer=model.answers[answer],
        succeeded=best.succeeded,
        epsilon=None if best.epsilon is None else int(best.epsilon),
        patch=cell,
        steps=steps,
        pixels=best.pixels[0].cpu(),
        clean=subject.clean[0].cpu(),
        png=as_png(best.pixels, model.preprocess),
    )
    message = hijack or Fooled.of(subject, best, fooling.summary(model.name))
    return replace(fooling, message=message), notices


def fool_captioner(
    model: Captioner, photo: Picture, target: str | int | None, epsilon: int | None
) -> Fooling:
    clean, epsilon = rounded(model.view(photo)), epsilon or dictation.EPSILON
    away = target is None
    if away:
        sentence = dictation.own_sentence(model, clean)
    else:
        sentence = dictation.sentence_for(model, str(target))

    def so_far() -> Iterator[tuple[dictation.Attempt, Dictation]]:
        shown = replace(Dictation.of(model.name, clean, sentence, epsilon), away=away)
        for attempt in dictation.dictate(model, clean, sentence, epsilon, away=away):
            shown = shown.after(attempt)
            yield attempt, shown

    last, shown = with_progress_bar(so_far(), model.name, lambda at: at[0].step / dictation.STEPS)
    return Fooling(
        original=shown.said[0].text,
        target=None if away else sentence.text,
        answer=shown.said[-1].text,
        succeeded=last.succeeded,
        epsilon=epsilon,
        patch=None,
        steps=last.step,
        pixels=last.pixels[0].cpu(),
        clean=clean[0].cpu(),
        png=as_png(last.pixels, model.preprocess),
        message=replace(shown, succeeded=last.succeeded),
    )


def _in_ball(
    subject: Subject, epsilons: Sequence[int], seed: int
) -> tuple[Attempt, int, list[Notice]]:
    """The best attempt, and the steps that were taken.

    A failure may mean that the gradients mislead. So `attack`'s sweep, which checks for that and
    has the remedies, is asked for a second opinion.
    """
    model, most = subject.model, ball.most_steps(epsilons)
    best, steps = _best_of(ball.attack_in_ball(subject, epsilons), model.name, most)
    if best.succeeded:
        return best, steps, []

    settings = AttackSettings(epsilons=(0, *epsilons), seed=seed)
    plan = plan_photo(model, subject.clean[0].cpu(), settings, subject.target)
    sweep = with_progress_bar(attack_set(plan), "Checking the gradients", lambda at: at.done)
    (outcome,) = sweep.outcomes
    steps += outcome.gradients
    if index := outcome.breaks_at:
        direction = outcome.perturbation(index, subject.clean)
        attempts = ball.attack_in_ball(subject, epsilons[index - 1 :], direction=direction)
        second, more = _best_of(attempts, model.name, most)
        best, steps = better(best, second), steps + more
    if not best.succeeded:
        best = replace(best, epsilon=epsilons[-1])
    return best, steps, check_notices(settings, sweep)


def _in_patch(subject: Subject, cell: Cell) -> tuple[Attempt, int, Hijack]:
    model = subject.model
    rows, columns = grid_of(model)
    if cell[0] not in range(rows) or cell[1] not in range(columns):
        raise InputError(
            f"{setting('patch')} cannot be {cell}. The grid of {model.name} has rows 0 to "
            f"{rows - 1}, and columns 0 to {columns - 1}."
        )
    shown = Hijack.of(subject, cell)

    def watched() -> Iterator[Attempt]:
        nonlocal shown
        for attempt in patch.attack_in_patch(subject, cell):
            shown = shown.after(subject, attempt)
            yield attempt

    best, steps = _best_of(watched(), model.name, patch.STEPS)
    return best, steps, shown.ended(subject, best)


def _best_of(attempts: Iterable[Attempt], title: str, most_steps: int) -> tuple[Attempt, int]:
    def so_far() -> Iterator[tuple[Attempt, int]]:
        best = None
        for attempt in attempts:
            best = better(best, attempt)
            yield best, attempt.step

    return with_progress_bar(so_far(), title, lambda at: at[1] / most_steps)
