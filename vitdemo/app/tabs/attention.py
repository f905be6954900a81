"""The Attention tab."""

import gradio as gr

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.tabs import attention_classes
from vitdemo.errors import InputError
from vitdemo.explanations.block import block_sum
from vitdemo.explanations.focused_rollout import DISCARD
from vitdemo.explanations.heads import layer_predictions
from vitdemo.explanations.rollout import FUSIONS, Fusion
from vitdemo.explanations.traced_photo import trace_photo
from vitdemo.models.familiarity import unfamiliar_notice
from vitdemo.notices import About, Notice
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
            discard = gr.Radio(shares, value=DISCARD, label="Count as strong links")

    page.serve(tab, rollout, Queue.QUICK, model=model, fusion=fusion, discard=discard)
    page.serve(tab, heads, Queue.QUICK, choice=HeadsChoice, model=model)
    page.serve(tab, inside_head, Queue.QUICK, choice=InsideHeadChoice, model=model)
    attention_classes.build(page, tab, model)
    with gr.Row(elem_classes="controls"):
        beside = page.model_picker(
            "backbone", "classifier", usual=list(DINOV2), own=False, label="Models beside it"
        )
    page.serve(tab, registers, Queue.QUICK, model=model, beside=beside)


def rollout(context: Context, *, model: str, fusion: Fusion, discard: float) -> Work[Rollout]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Recording the attention")
        photo = trace_photo(loaded, context.photo.image)
        if photo.unfamiliar:
            context.notices.append(unfamiliar_notice(loaded))
        lens = layer_predictions(loaded, photo.trace)
        yield Rollout.of(photo, lens, fusion=fusion, discard=discard)


def heads(context: Context, *, model: str, choice: HeadsChoice) -> Work[Heads]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Recording the attention")
        yield Heads.of(trace_photo(loaded, context.photo.image), choice)


def inside_head(context: Context, *, model: str, choice: InsideHeadChoice) -> Work[InsideHead]:
    if loaded := (yield from context.vit(model, "classifier")):
        yield Progress("Recording the head")
        photo = trace_photo(loaded, context.photo.image)
        chosen = choice.on(photo)
        block = block_sum(loaded, photo.pixels, chosen.layer, chosen.token_in(photo))
        yield InsideHead.of(photo, chosen, block)


def registers(context: Context, *, model: str, beside: list[str]) -> Work[Registers]:
    found: dict[str, Received] = {}
    for name in (model, *beside):
        try:
            loaded = yield from context.image_model(name, "classifier")
            yield Progress(f"Recording the attention of {loaded.name}")
            found[loaded.name] = Received.of(trace_photo(loaded, context.photo.image))
        except InputError as error:  # the other models are still worth seeing
            context.notices.append(Notice(About.LEFT_OUT, str(error)))
    if not found:
        raise InputError(context.notices.pop())
    yield Registers(tuple(found.values()))
