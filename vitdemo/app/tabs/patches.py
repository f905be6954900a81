"""The Patches tab."""

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.worker import Queue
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
        yield Anatomy.of(loaded, context.photo.image)


def experiment(context: Context, *, model: str, choice: ExperimentChoice) -> Work[Experiment]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Predicting")
        yield Experiment.of(loaded, context.photo.image, choice)
