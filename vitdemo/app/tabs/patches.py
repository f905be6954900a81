"""The Patches tab."""

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.explanations.patches import Embedding, alter_photo
from vitdemo.explanations.traced_photo import subject_of, trace_photo
from vitdemo.models.familiarity import unfamiliar_notice
from vitdemo.views.anatomy import Anatomy
from vitdemo.views.experiment import Experiment, ExperimentChoice


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("classifier", "backbone")

    page.serve(tab, anatomy, Queue.QUICK, model=model)
    page.serve(tab, experiment, Queue.QUICK, choice=ExperimentChoice, model=model)


def anatomy(context: Context, *, model: str) -> Work[Anatomy]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Following the photo through the model")
        embedding = Embedding.of(loaded)
        photo = trace_photo(loaded, context.photo.image)
        if photo.unfamiliar:
            context.notices.append(unfamiliar_notice(loaded))
        yield Anatomy.of(photo, embedding)


def experiment(context: Context, *, model: str, choice: ExperimentChoice) -> Work[Experiment]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Predicting")
        image = context.photo.image
        result = alter_photo(loaded, image, choice.on(subject_of(loaded, image)))
        if result.unfamiliar:
            context.notices.append(unfamiliar_notice(loaded))
        yield Experiment.of(result)
