"""The Patches tab."""

import gradio as gr

from vitdemo.api.models import as_image_model
from vitdemo.app.page import Page
from vitdemo.app.serving.work import Ask, Pace, Work, Working
from vitdemo.views import anatomy as patches


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("classifier", "backbone")

    page.serve(tab, anatomy, [model], Pace.QUICK)
    page.serve(tab, experiment, [model], Pace.QUICK)


def anatomy(ask: Ask, name: str) -> Work:
    ref = yield from ask.load(name, "classifier")
    yield Working("Following the photo through the model")
    yield from patches.anatomy(as_image_model(ref.load()), ask.photo.image)


def experiment(ask: Ask, name: str) -> Work:
    ref = yield from ask.load(name, "classifier")
    yield Working("Predicting")
    # What was painted on another photo, or on another model's grid, does not carry over.
    subject = f"{ref.title} {ask.photo.digest}"
    choice = ask.choice if ask.choice.get("subject") == subject else {}
    for result in patches.experiment(
        as_image_model(ref.load()),
        ask.photo.image,
        choice.get("dropped", []),
        shuffle=choice.get("shuffled", False),
        positions=choice.get("positions", True),
    ):
        yield vars(result) | {"subject": subject}
