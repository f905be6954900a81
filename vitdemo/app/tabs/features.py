"""The Features tab."""

from pathlib import Path

import gradio as gr
from PIL import Image, ImageOps

from vitdemo.app.page import Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.visit import Photo, open_photo
from vitdemo.data.samples import PHOTOS, RELATED
from vitdemo.explanations.traced_photo import trace_photo
from vitdemo.views.features import Features
from vitdemo.views.heads import HeadsChoice

AUTOMATIC, MIRRORED = "automatic", "mirrored"


def build(page: Page, tab: gr.Tab, strip: PhotoStrip) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("backbone", "classifier")
        extra = [("a similar photo", AUTOMATIC), ("this photo, mirrored", MIRRORED)]
        second = strip.picker(label="Second photo", extra=extra)

    page.serve(tab, features, Queue.QUICK, choice=HeadsChoice, model=model, second=second)


def features(
    context: Context, *, model: str, second: Path | str, choice: HeadsChoice
) -> Work[Features]:
    if isinstance(second, Path):
        other = context.open_photo(second).image
    else:
        other = _second_photo(context.photo, second)
    if loaded := (yield from context.vit(model, "backbone")):
        yield Progress("Recording the features")
        photo = trace_photo(loaded, context.photo.image)
        yield Features.of(photo, trace_photo(loaded, other), choice)


def _second_photo(photo: Photo, name: str) -> Image.Image:
    if name == AUTOMATIC and photo.is_example:
        name = RELATED.get(photo.path.stem, MIRRORED)
    return open_photo(PHOTOS[name]).image if name in PHOTOS else ImageOps.mirror(photo.image)
