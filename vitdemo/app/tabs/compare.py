"""The Compare tab."""

from typing import Any

import gradio as gr

from vitdemo.app.page import UNLISTED, Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.visit import Visit
from vitdemo.app.serving.worker import Queue
from vitdemo.data.samples import PHOTOS
from vitdemo.explanations.photo import explain_photo
from vitdemo.models.profile import profile
from vitdemo.views.compare import Compare, Side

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
