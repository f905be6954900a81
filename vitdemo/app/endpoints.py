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
from vitdemo.app.serving.context import DEFAULT, Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.visit import open_photo
from vitdemo.app.serving.worker import Queue, Request
from vitdemo.app.tabs.zero_shot import typed_labels
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.plan import plan_attack
from vitdemo.attacks.settings import AttackSettings
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.tree import grow_trees
from vitdemo.errors import InputError
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import default_method
from vitdemo.explanations.photo import explain_photo
from vitdemo.views.wire import Json

MAX_IMAGES = 1000


def classify(context: Context, *, model: str, labels: str) -> Work[Json]:
    ref = yield from context.reference(model, "zero-shot" if labels else "classifier")
    loaded = as_image_model((ref.labelled(typed_labels(labels)) if labels else ref).load())
    yield {"model": ref.title, "top": top_classes(loaded, context.photo.image)}


def explain(context: Context, *, model: str, method: str, target: str) -> Work[Json]:
    ref = yield from context.reference(model, "classifier")
    loaded = as_image_model(ref.load())
    method = default_method(loaded) if method == DEFAULT else method
    for result in explain_photo(loaded, context.photo.image, [method], target=target):
        yield Progress(f"Computing {method}", result.maps[0].done)
    yield Attribution.of(loaded, method, result).to_dict() | {"model": ref.title}


def caption(context: Context, *, model: str, beams: float) -> Work[Json]:
    ref = yield from context.reference(model, "captioner")
    loaded = as_captioner(ref.load())
    for (tree,) in grow_trees(loaded, [context.photo.image], BeamSettings(int(beams))):
        yield Progress(f"Searching, step {len(tree.steps)}")
    yield {"model": ref.title, "captions": Caption.all_of(tree)}


def attack(context: Context, *, data: str, model: str, attack: str, limit: float) -> Work[Json]:
    ref = yield from context.reference(model, "zero-shot")
    images = context.open_set(data).sample(int(limit))
    plan = plan_attack(as_image_model(ref.load()), images, AttackSettings.of(attack=attack))
    for sweep in cached_attack(plan):
        yield Progress("Attacking", sweep.done)
    yield RobustnessCurve.of(plan, sweep).to_dict() | {"model": ref.title}


def build(page: Page) -> None:
    def endpoint(work: Callable[..., Work[Json]], queue: Queue, **inputs: Any) -> None:
        def answer(**values: Any) -> Iterator[Json]:
            # Gradio cannot close a call before its first message, so no work starts until then.
            yield {"working": "Starting", "done": None}
            try:
                yield from _answer(page, work, queue, values)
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
        kind, beams = gr.Radio(list(ATTACKS), value=DEFAULT_ATTACK), gr.Slider(1, 8, 3, step=1)
        data, limit = page.set_picker(), gr.Slider(1, MAX_IMAGES, 20, step=1)
        endpoint(classify, Queue.QUICK, image=image, model=model, labels=labels)
        endpoint(explain, Queue.PHOTO, image=image, model=model, method=method, target=target)
        endpoint(caption, Queue.PHOTO, image=image, model=model, beams=beams)
        endpoint(attack, Queue.SET, data=data, model=model, attack=kind, limit=limit)


def _answer(
    page: Page, work: Callable[..., Work[Json]], queue: Queue, values: dict[str, Any]
) -> Iterator[Json]:
    if missing := [name for name, value in values.items() if value is None]:
        raise InputError(f"Give a value for {missing[0]}.")
    photo = open_photo(Path(values.pop("image"))) if "image" in values else page.usual.photo
    request = Request(work, replace(page.usual, photo=photo), values, queue, queue.gpu_seconds)
    with closing(page.runs.follow(request)) as replies:
        for update in (reply.update for reply in replies if reply):
            if update.status == "error":
                raise InputError(update.text)
            if update.status == "working":
                yield {"working": update.text, "done": update.done}
            else:
                cached = update.cached or update.message.get("cached", False)
                yield update.message | {"cached": cached}
