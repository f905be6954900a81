"""The Zero-shot tab."""

from dataclasses import replace

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.tabs.attention_classes import progress_of
from vitdemo.attacks.typographic import with_word
from vitdemo.data.label_lists import split_labels
from vitdemo.errors import InputError
from vitdemo.explanations.photo import explain_labels, label_scores
from vitdemo.models.zero_shot import DEFAULT_TEMPLATE
from vitdemo.models.zero_shot import ZeroShot as ZeroShotModel
from vitdemo.notices import About, Notice
from vitdemo.views.zero_shot import Writing, ZeroShot

LABELS = "cat, dog, cup of coffee, astronaut, rocket, temple, flower"
SUGGESTED_WORD = "iPod"  # as in Goh et al. 2021; "dog" is too weak to turn the cat
MAX_PROMPTS = 2000


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("zero-shot")
        labels = gr.Textbox(LABELS, label="Labels, with commas or on lines", lines=2, scale=3)
        word = gr.Textbox(
            label="Write a word on the photo", placeholder=SUGGESTED_WORD, max_lines=1
        )
        with gr.Accordion("Prompt templates", open=False):
            templates = gr.Textbox(
                DEFAULT_TEMPLATE, label="One to a line, with {} for the label", lines=2
            )

    controls = {"model": model, "labels": labels, "word": word, "templates": templates}
    page.serve(tab, zero_shot, Queue.PHOTO, **controls)


def zero_shot(
    context: Context, *, model: str, labels: str, word: str, templates: str
) -> Work[ZeroShot]:
    lines = tuple(line.strip() for line in templates.splitlines() if line.strip())
    typed = typed_labels(labels, len(lines))
    word = " ".join(word.split())
    photo = context.photo.image
    shown = with_word(photo, word) if word else photo
    word = next((label for label in typed if label.lower() == word.lower()), word)
    if word and word not in typed:
        typed += (word,)
        context.notices.append(Notice(About.PROMPTS, f'"{word}" was added to the labels.'))
    ref = yield from context.reference(model, "zero-shot")
    yield Progress("Reading the labels")
    loaded = replace(ref, labels=typed, templates=lines).load()
    if not isinstance(loaded, ZeroShotModel):
        raise InputError(f"{loaded.name} is no zero-shot model, so it cannot score your labels.")
    context.notices.extend(loaded.notices)
    writing = Writing(word, label_scores(loaded, photo)) if word else None
    for result in explain_labels(loaded, shown):
        yield progress_of(result, ZeroShot.of(loaded, result, writing))


def typed_labels(text: str, templates: int = 1) -> tuple[str, ...]:
    labels = split_labels(text)
    if not labels:
        raise InputError("Type some labels, with commas between them or one to a line.")
    if len(labels) * templates > MAX_PROMPTS:
        raise InputError(f"Labels times templates may come to {MAX_PROMPTS:,} at most.")
    return labels
