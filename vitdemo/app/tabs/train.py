"""The Train tab."""

import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

import gradio as gr
import torch
from spaces.config import Config

from vitdemo.api.models import ModelRef
from vitdemo.app.component import choice_in, component
from vitdemo.app.page import Page
from vitdemo.app.pickers import Updates
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.visit import FIRST_TAB, Visit
from vitdemo.app.wiring import UNLISTED
from vitdemo.data.places import BUNDLED_200, CIFAR10_TEST, CIFAR10_TRAIN, is_downloaded
from vitdemo.errors import InputError
from vitdemo.explanations.patches import position_similarity
from vitdemo.models.files.checkpoint import zipped
from vitdemo.notices import About, Notice
from vitdemo.training.designs import DESIGNS, stored_study
from vitdemo.views.designs import Designs, colour_of
from vitdemo.views.learning import Learner, Learning, LearningChoice
from vitdemo.views.new_head import UseModel

if TYPE_CHECKING:  # the page need not wait for Accelerate
    from vitdemo.training.side_by_side import Pupil, SmallSet

SETS = [("200 CIFAR-10 images", BUNDLED_200), ("CIFAR-10 (a download of 170 MB)", CIFAR10_TRAIN)]
MAX_SECONDS, MAX_SECONDS_ON_ZERO_GPU = 120, 25  # of training, once the images are read
REDRAW_SECONDS = 0.4
FEW_IMAGES = 1000


def build(page: Page, tab: gr.Tab, tabs: gr.Tabs) -> None:
    page.serve(tab, designs, Queue.QUICK, uses_photo=False, gpu_seconds=lambda: 0)
    with gr.Row(elem_classes="controls"):
        titles = [(design.title, name) for name, design in DESIGNS.items()]
        first = gr.Dropdown(titles, value="pre-ln", label="First design", interactive=True)
        second = gr.Dropdown(titles, value="patch-8", label="Second design", interactive=True)
        usual = CIFAR10_TRAIN if is_downloaded(CIFAR10_TRAIN) else BUNDLED_200
        data = page.set_picker(usual, SETS)
    page.pickers.set_upload(data, elem_id="training-zip", elem_classes="uploads")
    view = component("learning")
    page.serve(
        tab,
        learning,
        Queue.WHOLE_TAB,
        choice=LearningChoice,
        shown_in=view,
        uses_photo=False,
        trains=True,
        first=first,
        second=second,
        data=data,
    )

    def look_inside(event: gr.EventData, visit: Visit) -> Updates:
        visit.tab = FIRST_TAB
        updates = page.pickers.turn_to(choice_in(event, UseModel).model, visit)
        return updates | {tabs: gr.update(selected=visit.tab)}

    view.open(look_inside, page.visit, [*page.pickers.all, tabs], **UNLISTED)


def designs(_: Context) -> Work[Designs]:
    yield Designs.of(stored_study())


def learning(
    context: Context, *, first: str, second: str, data: str, choice: LearningChoice
) -> Work[Learning]:
    if not choice.requested:
        return
    from vitdemo.training.side_by_side import Pupil, train_together

    if first == second:
        raise InputError("Choose two different designs.")
    context.validity = None
    images = yield from _images(context, data)
    pupils = {
        name: Pupil(DESIGNS[name], images, Path(mkdtemp(dir=context.scratch), name))
        for name in (first, second)
    }

    limit = MAX_SECONDS_ON_ZERO_GPU if Config.zero_gpu else MAX_SECONDS
    started, drawn = time.monotonic(), 0.0
    with closing(train_together(list(pupils.values()), context.device)) as steps:
        for done in steps:
            now = time.monotonic()
            if done and now - started > limit and done < 1:
                sentence = f"Training is limited to {limit} s here, so it ended at {done:.0%}."
                context.notices.append(Notice(About.METHOD, sentence))
                break
            if done and now - drawn > REDRAW_SECONDS:
                drawn = now
                yield Progress("Training", done, _message(context, pupils, images, data))
            else:
                yield None
    yield _message(context, pupils, images, data, has_ended=True)


def _images(context: Context, data: str) -> Generator[Progress[Any] | None, None, "SmallSet"]:
    from vitdemo.training.sets import training_set
    from vitdemo.training.side_by_side import read_sample

    is_at_hand = data != CIFAR10_TRAIN or is_downloaded(data)
    yield Progress("Opening the images" if is_at_hand else "Downloading CIFAR-10")
    name = Path(context.source_of(data)).resolve().name
    reading = read_sample(training_set(name, context.splits_of(data)))
    try:
        while True:
            yield Progress("Reading the images", round(next(reading), 2))
    except StopIteration as end:
        images: SmallSet = end.value

    context.notices.extend(images.notices)
    if (count := len(images.train.targets)) < FEW_IMAGES:
        sentence = (
            f"With only {count:,} images, the models partly learn them by heart. Their losses fall "
            "further than their accuracies rise."
        )
        context.notices.append(Notice(About.DATA, sentence))
    return images


@torch.no_grad()
def _message(
    context: Context,
    pupils: dict[str, "Pupil"],
    images: "SmallSet",
    data: str,
    *,
    has_ended: bool = False,
) -> Learning:
    """A model is offered to the other tabs from its first epoch on, so that Stop loses little."""
    from vitdemo.training.side_by_side import SCHEDULE, STEPS_PER_EPOCH

    learners = []
    for name, pupil in pupils.items():
        value = None
        if pupil.history:
            ref = ModelRef(str(pupil.folder), context.device, called=f"{name} on {images.name}")
            value = context.offer_model(ref, CIFAR10_TEST if data == CIFAR10_TRAIN else data)
        learner = Learner(
            title=pupil.design.title,
            colour=colour_of(name),
            losses=torch.tensor(pupil.step_losses),
            position_similarity=position_similarity(pupil.model),
            accuracy=pupil.accuracy,
            model=value,
            checkpoint=zipped(pupil.folder) if has_ended and pupil.history else None,
        )
        learners.append(learner)
    return Learning(
        set_name=images.name,
        image_count=len(images.train.targets),
        class_count=len(images.labels),
        batch_size=SCHEDULE.batch_size,
        planned_steps=SCHEDULE.epochs * STEPS_PER_EPOCH,
        learners=tuple(learners),
    )
