"""The Compare tab."""

from typing import Any

import gradio as gr

from vitdemo.api.models import as_image_model
from vitdemo.app.page import UNLISTED, Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.visit import Visit
from vitdemo.app.serving.work import Ask, Pace, Work, Working
from vitdemo.data.samples import PHOTOS
from vitdemo.explanations.photo import explain_photo
from vitdemo.models.profile import profile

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
        own_examples = strip.examples[len(PHOTOS) :]
        if own_examples and visit.photo.is_example:
            return *LEAF_MODELS, *strip.show(own_examples[0][1], visit, changes)
        return *LEAF_MODELS, gr.skip(), gr.skip()

    page.serve(tab, pair, [left, right], Pace.PHOTO)
    page.presets |= zip((left, right), LEAF_MODELS, strict=True)
    outputs = [left, right, *strip.outputs]
    leaves.click(set_up_leaves, strip.state, outputs, **UNLISTED)


def pair(ask: Ask, *names: str) -> Work:
    if set(names) & set(LEAF_MODELS):
        ask.notices.append(LEAF_NOTICE)
    sides: list[Any] = [None, None]
    for side, name in enumerate(names):
        ref = yield from ask.load(name, "classifier")
        facts = vars(profile(as_image_model(ref.load())))
        for result in explain_photo(as_image_model(ref.load()), ask.photo.image, tested=True):
            sides[side] = facts | vars(result)
            yield Working(f"Running {ref.title}", data=sides)
