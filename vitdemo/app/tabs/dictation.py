"""“Put words in its mouth”, in the Captions tab."""

from dataclasses import replace

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.captioning.dictation import EPSILON, STEPS, dictate, sentence_for
from vitdemo.views.dictation import Dictation, DictationChoice

QUICK_CAPTIONER = "flickr8k-resnet50-transformer"  # a step of SmolVLM takes a CPU seconds
EXAMPLE = "a bird is driving a red car"
EPSILONS = (2, 4, 8, 16)
SEARCH_EVERY = 4  # steps


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        attacked = page.model_picker(
            "captioner", usual=QUICK_CAPTIONER, label="Captioner to attack"
        )
        sentence = gr.Textbox(label="Make it say", placeholder=EXAMPLE, max_lines=1, scale=2)
        epsilon = gr.Radio(EPSILONS, value=EPSILON, label="Epsilon, in 255ths", min_width=290)
    controls = {"attacked": attacked, "sentence": sentence, "epsilon": epsilon}
    example = DictationChoice(query=0)
    page.serve(tab, dictation, Queue.SET, choice=DictationChoice, example=example, **controls)


def dictation(
    context: Context, *, attacked: str, sentence: str, epsilon: int, choice: DictationChoice
) -> Work[Dictation]:
    typed = sentence.strip()
    if not typed and choice.query is None:
        return
    model = yield from context.captioner(attacked)
    wanted = sentence_for(model, typed or EXAMPLE)
    pixels = model.view(context.photo.image)
    shown = replace(Dictation.of(model.name, pixels, wanted, epsilon), query=None if typed else 0)
    yield Progress("Captioning the clean photo")
    for attempt in dictate(model, pixels, wanted, epsilon, search_every=SEARCH_EVERY):
        shown = shown.after(attempt)
        yield Progress(f"Step {attempt.step} of at most {STEPS}", message=shown)
    yield replace(shown, succeeded=attempt.succeeded)
