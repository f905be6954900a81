"""The Compare tab."""

from typing import Any

import gradio as gr

from vitdemo.api.cache import cached_attack
from vitdemo.app.page import Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.context import BUILT_IN_SETS, DEFAULT, OPERATORS_SET, Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.visit import Visit
from vitdemo.app.wiring import UNLISTED
from vitdemo.data.places import BUNDLED_200
from vitdemo.data.reader import skip_warnings
from vitdemo.data.samples import PHOTOS
from vitdemo.evaluation.classifier import model_warnings, predict, scores_of
from vitdemo.evaluation.comparison import Evidence, evidence, paired
from vitdemo.evaluation.set_classes import shared_classes
from vitdemo.explanations.photo import explain_photo
from vitdemo.models.catalog import Kind
from vitdemo.models.classes import for_classes
from vitdemo.models.familiarity import unfamiliar_notice
from vitdemo.models.profile import profile
from vitdemo.notices import About, Notice
from vitdemo.views.compare import Compare, Side
from vitdemo.views.comparison import Comparison

LEAF_MODELS = ("tomato-vit", "tomato-cnn")
LEAF_NOTICE = Notice(
    About.DATA,
    "The leaf models know only single tomato leaves on a plain background, such as PlantVillage's "
    "(github.com/spMohanty/PlantVillage-Dataset). Upload one. The ViT was pre-trained, and saw 12% "
    "more leaf photos than the CNN.",
)
NEEDS_LEAVES = Notice(
    About.DATA,
    "The leaf models need a set of tomato leaves, with a folder for each disease. Upload a zip of "
    "them under “Your model”, and then pick it here.",
)


def build(page: Page, tab: gr.Tab, strip: PhotoStrip) -> None:
    with gr.Row(elem_classes="controls"):
        left = page.model_picker("classifier", label="Left", usual="vit-b16")
        right = page.model_picker("classifier", label="Right", usual="resnet50", own=False)
        leaves = gr.Button("Leaf ViT against leaf CNN")

    page.serve(tab, compare, Queue.PHOTO, left=left, right=right)
    with gr.Row(elem_classes="controls"):
        kinds: tuple[Kind, ...] = ("zero-shot", "classifier")
        first = page.model_picker(*kinds, label="First", usual="cifar10-vit")
        # Only a zero-shot model is sure to know the classes of the operator's set.
        rival = DEFAULT if page.starts_on_own_set else "cifar10-vit-robust"
        second = page.model_picker(*kinds, label="Second", usual=rival, own=False)
        data = page.set_picker(BUNDLED_200)
    page.serve(tab, comparison, Queue.SET, uses_photo=False, first=first, second=second, data=data)

    def set_up_leaves(visit: Visit, changes: int, chosen_set: str) -> tuple[Any, ...]:
        """Both panels. No set of leaves is built in, so hers or the operator's is taken."""
        own_sets = [*visit.sets] or ([OPERATORS_SET] if page.data else [])
        if own_sets and chosen_set in BUILT_IN_SETS:
            chosen_set = own_sets[-1]
        photo = (gr.skip(), gr.skip())
        from_the_set = strip.paths[len(PHOTOS) :]
        if from_the_set and visit.photo.is_example:
            photo = strip.show(from_the_set[0], visit, changes)
        return *LEAF_MODELS, *LEAF_MODELS, chosen_set, *photo

    pickers = [left, right, first, second]
    page.presets |= zip((left, right), LEAF_MODELS, strict=True)
    leaves.click(set_up_leaves, [*strip.state, data], [*pickers, data, *strip.outputs], **UNLISTED)


def compare(context: Context, *, left: str, right: str) -> Work[Compare]:
    if {left, right} & set(LEAF_MODELS):
        context.notices.append(LEAF_NOTICE)
    finished: list[Side] = []
    for name in (left, right):
        loaded = yield from context.image_model(name, "classifier")
        yield Progress(f"Running {loaded.name}")
        facts = profile(loaded)
        for result in explain_photo(loaded, context.photo.image, tested=True):
            if result.unfamiliar and unfamiliar_notice(loaded) not in context.notices:
                context.notices.append(unfamiliar_notice(loaded))
            side = Side.of(result, facts)
            yield Progress(f"Running {loaded.name}", message=Compare((*finished, side)))
        finished.append(side)


def comparison(context: Context, *, first: str, second: str, data: str) -> Work[Comparison]:
    if {first, second} & set(LEAF_MODELS) and data in BUILT_IN_SETS:
        context.notices.append(NEEDS_LEAVES)
        return
    whole = context.open_set(data)
    models = []
    for name in (first, second):
        loaded = yield from context.image_model(name, "zero-shot")
        yield Progress(f"Matching the classes to {loaded.name}")
        models.append(for_classes(loaded, whole))
    images = shared_classes(whole, *models)
    context.notices.extend(images.notices)

    rows, warnings = [], []
    for model in models:
        for found in predict(model, images):
            yield Progress(f"Scoring {model.name}", len(found.rows) / len(images))
        context.notices.extend([*model.notices, *skip_warnings(scores_of([found])[1])])
        warnings += [each.of(model.name) for each in model_warnings(model, images, found.rows)]
        rows.append(found.rows)
    result = paired(models, images, *rows)
    yield Progress("Drawing maps", 0, Comparison.of(result, Evidence(), warnings))
    for more in evidence(models, images, result, cached_attack):
        yield Progress("Drawing maps, and attacking both", more.done)
    yield Comparison.of(result, more, warnings)
