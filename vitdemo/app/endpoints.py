"""The named endpoints. Each streams its progress, and ends with the JSON of its command."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from vitdemo.api.attack import RobustnessCurve
from vitdemo.api.cache import cached_attack
from vitdemo.api.caption import Caption
from vitdemo.api.classify import top_classes
from vitdemo.api.explain import Attribution
from vitdemo.api.models import as_captioner, as_image_model
from vitdemo.app.page import Page
from vitdemo.app.serving.visit import open_photo
from vitdemo.app.serving.work import DEFAULT, Ask, Pace, Request, Work, Working
from vitdemo.app.tabs.attack import ATTACKS
from vitdemo.app.tabs.zero_shot import typed_labels
from vitdemo.attacks.plan import plan_attack
from vitdemo.attacks.settings import AttackSettings
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.tree import grow_trees
from vitdemo.errors import InputError
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import default_method
from vitdemo.explanations.photo import explain_photo

MAX_IMAGES = 1000


def classify(ask: Ask, model: str, labels: str) -> Work:
    ref = yield from ask.load(model, "zero-shot" if labels else "classifier")
    labelled = ref.labelled(typed_labels(labels)) if labels else ref
    top = top_classes(as_image_model(labelled.load()), ask.photo.image)
    yield {"model": ref.title, "top": top}


def explain(ask: Ask, model: str, method: str, target: str) -> Work:
    ref = yield from ask.load(model, "classifier")
    method = default_method(as_image_model(ref.load())) if method == DEFAULT else method
    for result in explain_photo(
        as_image_model(ref.load()), ask.photo.image, [method], target=target
    ):
        yield Working(f"Computing {method}", result.maps[0].done)
    yield Attribution.of(as_image_model(ref.load()), method, result).to_dict() | {
        "model": ref.title
    }


def caption(ask: Ask, model: str, beams: float) -> Work:
    ref = yield from ask.load(model, "captioner")
    for (tree,) in grow_trees(
        as_captioner(ref.load()), [ask.photo.image], BeamSettings(int(beams))
    ):
        yield Working(f"Searching, step {len(tree.steps)}")
    yield {"model": ref.title, "captions": Caption.all_of(tree)}


def attack(ask: Ask, data: str, model: str, kind: str, limit: float) -> Work:
    ref = yield from ask.load(model, "zero-shot")
    plan = plan_attack(
        as_image_model(ref.load()), ask.open_set(data).sample(int(limit)), AttackSettings(kind)
    )
    for sweep in cached_attack(plan):
        yield Working("Attacking", sweep.done)
    yield RobustnessCurve.of(plan, sweep).to_dict() | {"model": ref.title}


def build(page: Page) -> None:
    def endpoint(work: Callable[..., Work], pace: Pace, **inputs: Any) -> None:
        def answer(**values: Any) -> Iterator[dict[str, Any]]:
            # Gradio cannot close a call before its first message, so no work starts until then.
            yield {"working": "Starting", "done": None}
            try:
                yield from _answer(page, work, pace, values)
            except InputError as error:
                raise gr.Error(str(error), print_exception=False) from None

        gr.Button().click(
            answer,
            inputs_kwargs=inputs,
            outputs=gr.JSON(),
            api_name=work.__name__,
            concurrency_limit=None,
        )

    with gr.Column(visible=False):
        image, labels, target = gr.File(), gr.Textbox(""), gr.Textbox("")
        model = page.model_picker("classifier", "zero-shot", "backbone", "captioner", own=False)
        method = gr.Radio([DEFAULT, *METHODS], value=DEFAULT)
        kind, beams = gr.Radio(list(ATTACKS), value="pgd"), gr.Slider(1, 8, 3, step=1)
        data, limit = page.set_picker(), gr.Slider(1, MAX_IMAGES, 20, step=1)
        endpoint(classify, Pace.QUICK, image=image, model=model, labels=labels)
        endpoint(explain, Pace.PHOTO, image=image, model=model, method=method, target=target)
        endpoint(caption, Pace.PHOTO, image=image, model=model, beams=beams)
        endpoint(attack, Pace.SET, data=data, model=model, attack=kind, limit=limit)


def _answer(
    page: Page, work: Callable[..., Work], pace: Pace, values: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    if missing := [name for name, value in values.items() if value is None]:
        raise InputError(f"Give a value for {missing[0]}.")
    photo = open_photo(Path(values.pop("image"))) if "image" in values else page.usual.photo
    ask = replace(page.usual, photo=photo)
    request = Request(work, ask, tuple(values.values()), pace, pace.gpu_seconds)
    with closing(page.runs.follow(request)) as news:
        for message in filter(None, news):
            if message["status"] == "error":
                raise InputError(message["message"])
            if message["status"] == "working":
                yield {"working": message["message"], "done": message.get("done")}
            else:
                cached = message.get("cached") or message["data"].get("cached", False)
                yield message["data"] | {"cached": cached}
