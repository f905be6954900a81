"""The Attention tab."""

import gradio as gr

from vitdemo.api.models import as_image_model
from vitdemo.app.page import Page
from vitdemo.app.serving.work import Ask, Pace, Work, Working
from vitdemo.errors import InputError
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import default_method, usable_methods
from vitdemo.explanations.photo import Explanation, explain_photo
from vitdemo.explanations.rollout import FUSIONS, Fusion
from vitdemo.views import rollout as attention


def progress_of(result: Explanation) -> Working:
    for drawn in result.maps:
        if drawn.done < 1:
            return Working(f"Computing {drawn.title}", drawn.done or None, result)
    return Working("Testing the maps by deletion and insertion", None, result)


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("classifier", "backbone")
        with gr.Accordion("Rollout settings", open=False), gr.Row():
            fusion = gr.Radio(list(FUSIONS), value="mean", label="Merge the heads by")
            shares = [(f"{share:.0%}", share) for share in (0, 0.5, 0.75, 0.9)]
            discard = gr.Radio(shares, value=0, label="Discard the weakest links")

    page.serve(tab, rollout, [model, fusion, discard], Pace.QUICK)
    page.serve(tab, heads, [model], Pace.QUICK)
    with gr.Row(elem_classes="controls"):
        costed = [(f"{m.title}{'' if m.is_quick else ' (slow)'}", n) for n, m in METHODS.items()]
        methods = gr.CheckboxGroup(
            costed, value=["rollout", "grad-rollout", "legrad"], label="Methods", scale=4
        )
        target = gr.Textbox(
            label="Class to explain", placeholder="the predicted one", max_lines=1, min_width=200
        )
    page.serve(tab, reasons, [model, methods, target], Pace.PHOTO)


def rollout(ask: Ask, name: str, fusion: Fusion, discard: float) -> Work:
    ref = yield from ask.load(name, "classifier")
    yield Working("Recording the attention")
    yield from attention.depths(as_image_model(ref.load()), ask.photo.image, fusion, discard)


def heads(ask: Ask, name: str) -> Work:
    ref = yield from ask.load(name, "classifier")
    yield Working("Recording the attention")
    yield from attention.heads(as_image_model(ref.load()), ask.photo.image, ask.choice.get("query"))


def reasons(ask: Ask, name: str, chosen: list[str], target: str) -> Work:
    ref = yield from ask.load(name, "classifier")
    loaded = as_image_model(ref.load())
    if not chosen:
        raise InputError("Tick at least one method.")
    usable = usable_methods(loaded)
    if unusable := [METHODS[method].title for method in chosen if method not in usable]:
        can = ", ".join(METHODS[method].title for method in usable)
        ask.notices.append(f"{ref.title} cannot use {', '.join(unusable)}. It can use {can}.")
    methods = [method for method in chosen if method in usable] or [default_method(loaded)]
    for result in explain_photo(
        as_image_model(ref.load()), ask.photo.image, methods, target=target.strip(), tested=True
    ):
        yield progress_of(result)
