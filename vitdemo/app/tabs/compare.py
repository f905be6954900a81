"""The Compare tab."""

from typing import Any

import gradio as gr

from vitdemo.api.cache import cached_attack
from vitdemo.app.page import Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.context import DEFAULT, Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.visit import Visit
from vitdemo.app.serving.worker import Queue
from vitdemo.app.wiring import UNLISTED
from vitdemo.data.places import BUNDLED_200
from vitdemo.data.reader import skip_warnings
from vitdemo.data.samples import PHOTOS
from vitdemo.evaluation.classifier import predict, scores_of, warnings_of
from vitdemo.evaluation.comparison import Evidence, evidence, paired
from vitdemo.explanations.photo import explain_photo
from vitdemo.models.catalog import Kind
from vitdemo.models.classes import for_classes
from vitdemo.models.profile import profile
from vitdemo.views.compare import Compare, Side
from vitdemo.views.comparison import Comparison

LEAF_MODELS = ("tomato-vit", "tomato-cnn")
LEAF_NOTICE = (
    "The leaf models know only single tomato leaves on a plain background, and name a disease "
    "for anything else. Upload a leaf, or start with --data and a folder of them, such as "
    "PlantVillage's (github.com/spMohanty/PlantVillage-Dataset). The ViT was pre-trained, and saw "
    "12% more leaf photos than the CNN."
)


def build(page: Page, tab: gr.Tab, strip: PhotoStrip) -> None:
    with gr.Row(elem_classes="controls"):
        left = page.model_picker("classifier", label="Left", usual="vit-b16")
        right = page.model_picker("classifier", label="Right", usual="resnet50", own=False)
        leaves = gr.Button("Leaf ViT against leaf CNN")

    def set_up_leaves(visit: Visit, changes: int) -> tuple[Any, ...]:
        from_the_set = strip.paths[len(PHOTOS) :]
        if from_the_set and visit.photo.is_example:
            return *LEAF_MODELS, *strip.show(from_the_set[0], visit, changes)
        return *LEAF_MODELS, gr.skip(), gr.skip()

    page.serve(tab, compare, Queue.PHOTO, left=left, right=right)
    page.presets |= zip((left, right), LEAF_MODELS, strict=True)
    leaves.click(set_up_leaves, strip.state, [left, right, *strip.outputs], **UNLISTED)
    with gr.Row(elem_classes="controls"):
        kinds: tuple[Kind, ...] = ("zero-shot", "classifier")
        first = page.model_picker(*kinds, label="First", usual="cifar10-vit")
        # Only a zero-shot model is sure to know the classes of the operator's set.
        rival = DEFAULT if page.starts_on_own_set else "cifar10-vit-robust"
        second = page.model_picker(*kinds, label="Second", usual=rival, own=False)
        data = page.set_picker(BUNDLED_200)
    page.serve(tab, comparison, Queue.SET, uses_photo=False, first=first, second=second, data=data)


def compare(context: Context, *, left: str, right: str) -> Work[Compare]:
    if {left, right} & set(LEAF_MODELS):
        context.notices.append(LEAF_NOTICE)
    finished: list[Side] = []
    for name in (left, right):
        loaded = yield from context.image_model(name, "classifier")
        facts = profile(loaded)
        for result in explain_photo(loaded, context.photo.image, tested=True):
            side = Side.of(result, facts)
            yield Progress(f"Running {loaded.name}", message=Compare((*finished, side)))
        finished.append(side)


def comparison(context: Context, *, first: str, second: str, data: str) -> Work[Comparison]:
    images, models, rows, warnings = context.open_set(data), [], [], []
    for name in (first, second):
        model = for_classes((yield from context.image_model(name, "zero-shot")), images)
        for found in predict(model, images):
            yield Progress(f"Scoring {model.name}", len(found.rows) / len(images))
        context.notices.extend([*model.notices, *skip_warnings(scores_of([found])[1])])
        warnings += [f"{model.name}: {each}" for each in warnings_of(model, images, found.rows)]
        models.append(model)
        rows.append(found.rows)
    result = paired(models, images, *rows)
    yield Progress("Drawing maps", 0, Comparison.of(result, Evidence(), warnings))
    for more in evidence(models, images, result, cached_attack):
        yield Progress("Drawing maps, and attacking both", more.done)
    yield Comparison.of(result, more, warnings)
