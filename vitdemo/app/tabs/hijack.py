"""“Hijack one patch”, in the Attack tab."""

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.attacks.fooling.patch import STEPS, Cell, attack_in_patch
from vitdemo.attacks.fooling.subject import Subject, better
from vitdemo.attacks.plan import check_attackable
from vitdemo.explanations.cells import grid_of
from vitdemo.views.hijack import Hijack, HijackChoice

QUICK_VIT = "vit-s16"  # a step takes a quarter of the default classifier's time
ANY_PATCH = -1


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        hijacked = page.model_picker("classifier", usual=QUICK_VIT, label="Model to hijack")
    example = HijackChoice(ANY_PATCH)
    page.serve(tab, hijack, Queue.PHOTO, choice=HijackChoice, example=example, hijacked=hijacked)


def hijack(context: Context, *, hijacked: str, choice: HijackChoice) -> Work[Hijack]:
    if choice.query is None:
        return
    model = yield from context.image_model(hijacked, "classifier")
    check_attackable(model)
    subject = Subject.of(model, model.view(context.photo.image))
    cell = _cell_at(choice.query, grid_of(model))
    shown, best = Hijack.of(subject, cell), None
    for attempt in attack_in_patch(subject, cell):
        shown, best = shown.after(subject, attempt), better(best, attempt)
        yield Progress(f"Step {attempt.step} of at most {STEPS}", message=shown)
    assert best is not None
    yield shown.ended(subject, best)


def _cell_at(query: int, grid: tuple[int, int]) -> Cell:
    """For a number that is not on this grid, a cell towards the corner: most likely background."""
    rows, columns = grid
    if 0 <= query < rows * columns:
        return divmod(query, columns)
    return rows // 5, columns // 5
