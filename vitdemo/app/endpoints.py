"""The named endpoints. Each streams its progress, and ends with the JSON of its command."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from vitdemo.api.cache import cached_attack
from vitdemo.api.caption import Caption
from vitdemo.api.classify import TOP
from vitdemo.api.curves import RobustnessCurve
from vitdemo.api.explain import Attribution
from vitdemo.api.models import ModelRef, as_captioner, as_image_model
from vitdemo.api.results import Result, about
from vitdemo.app.page import Page
from vitdemo.app.serving.batching import Batcher
from vitdemo.app.serving.binding import unlisted_values
from vitdemo.app.serving.context import DEFAULT, Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.runs import Runs
from vitdemo.app.serving.trust import is_from_this_machine
from vitdemo.app.serving.visit import open_photo
from vitdemo.app.serving.worker import Request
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
from vitdemo.models.familiarity import unfamiliar_notice
from vitdemo.models.predictions import top_predictions
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.views.wire import Json

MAX_IMAGES = 1000
_BATCHER = Batcher()


def classify(context: Context, *, model: str, labels: str) -> Work[Json]:
    ref = yield from context.reference(model, "zero-shot" if labels else "classifier")
    if labels:
        ref = ref.labelled(typed_labels(labels))
    loaded = as_image_model(ref.load())
    loaded.require_labels()
    logits, is_unfamiliar = _BATCHER.answer(loaded, ref, loaded.view(context.photo.image))
    if is_unfamiliar:
        context.notices.append(unfamiliar_notice(loaded))
    count = len(loaded.labels) if isinstance(loaded, ZeroShot) else TOP
    top = top_predictions(loaded, logits, count)
    yield {"top": top, "unfamiliar": is_unfamiliar} | _about(context, ref, Result(**about(loaded)))


def explain(context: Context, *, model: str, method: str, target: str) -> Work[Json]:
    ref = yield from context.reference(model, "classifier")
    loaded = as_image_model(ref.load())
    method = default_method(loaded) if method == DEFAULT else method
    for explanation in explain_photo(loaded, context.photo.image, [method], target=target):
        yield Progress(f"Computing {method}", explanation.maps[0].done)
    yield _about(context, ref, Attribution.of(loaded, method, explanation))


def caption(context: Context, *, model: str, beams: float) -> Work[Json]:
    ref = yield from context.reference(model, "captioner")
    loaded = as_captioner(ref.load())
    for (tree,) in grow_trees(loaded, [context.photo.image], BeamSettings(int(beams))):
        yield Progress(f"Searching, step {len(tree.steps)}")
    result = Result(**about(loaded, beams=int(beams)))
    yield {"captions": Caption.all_of(tree)} | _about(context, ref, result)


def attack(context: Context, *, data: str, model: str, attack: str, limit: float) -> Work[Json]:
    images = context.open_set(data).sample(int(limit))
    ref = yield from context.reference(model, "zero-shot")
    plan = plan_attack(as_image_model(ref.load()), images, AttackSettings.of(attack=attack))
    for sweep in cached_attack(plan):
        yield Progress("Attacking", sweep.done)
    curve = RobustnessCurve.of(plan, sweep, data=data, limit=int(limit), thorough=False)
    yield _about(context, ref, curve)


def _about(context: Context, ref: ModelRef, result: Result) -> Json:
    """The result's JSON, with what the server noticed on the way."""
    notices = tuple(dict.fromkeys((*result.notices, *context.notices)))
    return replace(result, model=ref.title, notices=notices).to_dict()


def build(page: Page) -> None:
    def endpoint(work: Callable[..., Work[Json]], queue: Queue, **inputs: Any) -> None:
        def answer(**values: Any) -> Iterator[Json]:
            # Gradio cannot close a call before its first message, so no work starts until then.
            yield {"working": "Starting", "done": None}
            try:
                is_typed = bool(unlisted_values(inputs, values))
                local = page.usual.local and is_typed and is_from_this_machine()
                context = replace(page.usual, local=local, for_page=False)
                yield from _answer(page.runs, context, work, queue, values)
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
        endpoint(classify, Queue.BATCHED, image=image, model=model, labels=labels)
        endpoint(explain, Queue.PHOTO, image=image, model=model, method=method, target=target)
        endpoint(caption, Queue.PHOTO, image=image, model=model, beams=beams)
        endpoint(attack, Queue.SET, data=data, model=model, attack=kind, limit=limit)


def _answer(
    runs: Runs,
    context: Context,
    work: Callable[..., Work[Json]],
    queue: Queue,
    values: dict[str, Any],
) -> Iterator[Json]:
    if missing := [name for name, value in values.items() if value is None]:
        raise InputError(f"Give a value for {missing[0]}.")
    if "image" in values:
        context = replace(context, photo=open_photo(Path(values.pop("image"))))
    request = Request(work, context, values, queue, queue.gpu_seconds)
    with closing(runs.follow(request)) as replies:
        for update in (reply.update for reply in replies if reply):
            if update.status == "error":
                raise InputError(update.text)
            if update.status == "working":
                yield {"working": update.text, "done": update.done}
            else:
                cached = update.cached or update.message.get("cached", False)
                yield update.message | {"cached": cached}
