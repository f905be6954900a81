"""The Attention tab."""

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Message, Progress, Work
from vitdemo.app.serving.worker import Queue
from vitdemo.errors import InputError
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.focused_rollout import DISCARD
from vitdemo.explanations.methods import default_method, usable_methods
from vitdemo.explanations.photo import Explanation, explain_photo
from vitdemo.explanations.rollout import FUSIONS, Fusion
from vitdemo.views.class_maps import ClassMaps
from vitdemo.views.heads import Heads, HeadsChoice
from vitdemo.views.inside_head import InsideHead, InsideHeadChoice
from vitdemo.views.registers import Received, Registers
from vitdemo.views.rollout import Rollout

DINOV2 = ("dinov2-s", "dinov2-s-reg")


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("classifier", "backbone")
        with gr.Accordion("Rollout settings", open=False), gr.Row():
            fusion = gr.Radio(list(FUSIONS), value="mean", label="Merge the heads by")
            shares = [(f"the top {1 - share:.0%}", share) for share in (0.5, 0.75, DISCARD)]
            discard = gr.Radio(shares, value=DISCARD, label="A token’s strong links")

    page.serve(tab, rollout, Queue.QUICK, model=model, fusion=fusion, discard=discard)
    page.serve(tab, heads, Queue.QUICK, choice=HeadsChoice, model=model)
    page.serve(tab, inside_head, Queue.QUICK, choice=InsideHeadChoice, model=model)
    with gr.Row(elem_classes="controls"):
        costed = [
            (method.title if method.is_quick else f"{method.title} (slow)", name)
            for name, method in METHODS.items()
            if "text" not in method.needs
        ]
        methods = gr.CheckboxGroup(
            costed, value=["focused-rollout", "grad-rollout", "legrad"], label="Methods", scale=4
        )
        target = gr.Textbox(
            label="Class to explain", placeholder="the predicted one", max_lines=1, min_width=200
        )
    page.serve(tab, class_maps, Queue.PHOTO, model=model, methods=methods, target=target)
    with gr.Row(elem_classes="controls"):
        beside = page.model_picker(
            "backbone", "classifier", usual=list(DINOV2), own=False, label="Models beside it"
        )
    page.serve(tab, registers, Queue.QUICK, model=model, beside=beside)


def rollout(context: Context, *, model: str, fusion: Fusion, discard: float) -> Work[Rollout]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Recording the attention")
        yield Rollout.of(loaded, context.photo.image, fusion=fusion, discard=discard)


def heads(context: Context, *, model: str, choice: HeadsChoice) -> Work[Heads]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Recording the attention")
        yield Heads.of(loaded, context.photo.image, choice)


def inside_head(context: Context, *, model: str, choice: InsideHeadChoice) -> Work[InsideHead]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Recording the head")
        yield InsideHead.of(loaded, context.photo.image, choice)


def registers(context: Context, *, model: str, beside: list[str]) -> Work[Registers]:
    found: dict[str, Received] = {}
    for name in (model, *beside):
        try:
            loaded = yield from context.image_model(name, "classifier")
            found[loaded.name] = Received.of(loaded, context.photo.image)
        except InputError as error:  # the other models are still worth seeing
            context.notices.append(str(error))
    if not found:
        raise InputError(context.notices.pop())
    yield Registers(tuple(found.values()))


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
