"""The Features tab."""

from pathlib import Path

import gradio as gr
from PIL import Image, ImageOps

from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.visit import Photo, open_photo
from vitdemo.app.serving.worker import Queue
from vitdemo.data.samples import PHOTOS, RELATED
from vitdemo.views.features import Features
from vitdemo.views.heads import HeadsChoice

AUTOMATIC, MIRRORED = "a related example, or else mirrored", "this photo, mirrored"


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("backbone", "classifier")
        second = gr.Dropdown([AUTOMATIC, MIRRORED, *PHOTOS], label="Second photo", interactive=True)
        upload = gr.File(label="Or a second photo of your own", elem_classes="uploads")

    controls = {"model": model, "second": second, "upload": upload}
    page.serve(tab, features, Queue.QUICK, choice=HeadsChoice, **controls)


def features(
    context: Context, *, model: str, second: str, upload: str | None, choice: HeadsChoice
) -> Work[Features]:
    other = open_photo(Path(upload)).image if upload else _second_photo(context.photo, second)
    if loaded := (yield from context.vit(model, "backbone")):
        yield Progress("Recording the features")
        yield Features.of(loaded, context.photo.image, other, choice)


def _second_photo(photo: Photo, name: str) -> Image.Image:
    if name == AUTOMATIC and photo.is_example:
        name = RELATED.get(photo.path.stem, MIRRORED)
    return open_photo(PHOTOS[name]).image if name in PHOTOS else ImageOps.mirror(photo.image)
