"""The Attention tab."""

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Message, Progress, Work
from vitdemo.app.serving.worker import Queue
from vitdemo.errors import InputError
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import default_method, usable_methods
from vitdemo.explanations.photo import Explanation, explain_photo
from vitdemo.explanations.rollout import FUSIONS, Fusion
from vitdemo.views.class_maps import ClassMaps
from vitdemo.views.heads import Heads, HeadsChoice
from vitdemo.views.rollout import Rollout


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("classifier", "backbone")
        with gr.Accordion("Rollout settings", open=False), gr.Row():
            fusion = gr.Radio(list(FUSIONS), value="mean", label="Merge the heads by")
            shares = [(f"{share:.0%}", share) for share in (0, 0.5, 0.75, 0.9)]
            discard = gr.Radio(shares, value=0, label="Discard the weakest links")

    page.serve(tab, rollout, Queue.QUICK, model=model, fusion=fusion, discard=discard)
    page.serve(tab, heads, Queue.QUICK, choice=HeadsChoice, model=model)
    with gr.Row(elem_classes="controls"):
        costed = [(f"{m.title}{'' if m.is_quick else ' (slow)'}", n) for n, m in METHODS.items()]
        methods = gr.CheckboxGroup(
            costed, value=["rollout", "grad-rollout", "legrad"], label="Methods", scale=4
        )
        target = gr.Textbox(
            label="Class to explain", placeholder="the predicted one", max_lines=1, min_width=200
        )
    page.serve(tab, class_maps, Queue.PHOTO, model=model, methods=methods, target=target)


def rollout(context: Context, *, model: str, fusion: Fusion, discard: float) -> Work[Rollout]:
    loaded = yield from context.image_model(model, "classifier")
    yield Progress("Recording the attention")
    yield Rollout.of(loaded, context.photo.image, fusion=fusion, discard=discard)


def heads(context: Context, *, model: str, choice: HeadsChoice) -> Work[Heads]:
    loaded = yield from context.image_model(model, "classifier")
    yield Progress("Recording the attention")
    yield Heads.of(loaded, context.photo.image, choice.query)


def class_maps(context: Context, *, model: str, methods: list[str], target: str) -> Work[ClassMaps]:
    loaded = yield from context.image_model(model, "classifier")
    if not methods:
        raise InputError("Tick at least one method.")
    usable = usable_methods(loaded)
    if unusable := ", ".join(METHODS[name].title for name in methods if name not in usable):
        can = ", ".join(METHODS[name].title for name in usable)
        context.notices.append(f"{loaded.name} cannot use {unusable}. It can use {can}.")
    chosen = [name for name in methods if name in usable] or [default_method(loaded)]
    photo = context.photo.image
    for result in explain_photo(loaded, photo, chosen, target=target.strip(), tested=True):
        yield progress_of(result, ClassMaps.of(result))


def progress_of(result: Explanation, message: Message) -> Progress[Message]:
    for drawn in result.maps:
        if drawn.done < 1:
            return Progress(f"Computing {drawn.title}", drawn.done or None, message)
    return Progress("Testing the maps by deletion and insertion", None, message)
