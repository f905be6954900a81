"""The Zero-shot tab."""

from dataclasses import replace

import gradio as gr

from vitdemo.api.models import as_image_model
from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.worker import Queue
from vitdemo.app.tabs.attention import progress_of
from vitdemo.data.label_lists import split_labels
from vitdemo.errors import InputError
from vitdemo.explanations.photo import explain_labels
from vitdemo.models.zero_shot import DEFAULT_TEMPLATE
from vitdemo.views.zero_shot import ZeroShot

LABELS = "cat, dog, cup of coffee, astronaut, rocket, temple, flower"
MAX_PROMPTS = 2000


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("zero-shot")
        labels = gr.Textbox(LABELS, label="Labels, with commas or on lines", max_lines=6, scale=2)
        with gr.Accordion("Prompt templates", open=False):
            templates = gr.Textbox(
                DEFAULT_TEMPLATE, label="One to a line, with {} for the label", lines=2
            )

    page.serve(tab, zero_shot, Queue.PHOTO, model=model, labels=labels, templates=templates)


def zero_shot(context: Context, *, model: str, labels: str, templates: str) -> Work[ZeroShot]:
    lines = tuple(line.strip() for line in templates.splitlines() if line.strip())
    typed = typed_labels(labels, len(lines))
    ref = yield from context.reference(model, "zero-shot")
    yield Progress("Reading the labels")
    loaded = as_image_model(replace(ref, labels=typed, templates=lines).load())
    context.notices.extend(loaded.notices)
    for result in explain_labels(loaded, context.photo.image):
        yield progress_of(result, ZeroShot.of(result, independent=loaded.independent_scores))


def typed_labels(text: str, templates: int = 1) -> tuple[str, ...]:
    labels = split_labels(text)
    if not labels:
        raise InputError("Type some labels, with commas between them or one to a line.")
    if len(labels) * templates > MAX_PROMPTS:
        raise InputError(f"Labels times templates may come to {MAX_PROMPTS:,} at most.")
    return labels
