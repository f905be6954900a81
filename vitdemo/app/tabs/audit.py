"""The Your model tab."""

from pathlib import Path
from typing import Any

import gradio as gr
from pydantic import TypeAdapter

from vitdemo.api.cache import cached_attack
from vitdemo.api.models import ModelRef, as_image_model, choose, matched_to
from vitdemo.app.page import MAX_UPLOAD_GB, UNLISTED, Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.visit import Visit
from vitdemo.app.serving.work import OWN, Ask, Pace, Work, Working
from vitdemo.app.widget import widget
from vitdemo.data.archive import MAX_FILES, MAX_GB
from vitdemo.data.label_lists import read_labels, split_labels
from vitdemo.data.labelled import chosen_split, splits_of
from vitdemo.data.places import BUNDLED
from vitdemo.errors import InputError
from vitdemo.evaluation.audit import AuditSettings, audit_set
from vitdemo.evaluation.report import as_csv, as_html
from vitdemo.models.files import weights as weights_file
from vitdemo.models.options import ModelOptions

AUDITED = TypeAdapter(tuple[ModelRef, dict[str, Path]])  # the model, and its images by name
LIMITS = (
    f"A file may have {MAX_UPLOAD_GB} GB, and a zip {MAX_FILES:,} files and {MAX_GB} GB "
    "unpacked. Uploads are yours alone, and are deleted within two hours."
)


def build(page: Page, tab: gr.Tab, strip: PhotoStrip, tabs: gr.Tabs) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("classifier", "zero-shot", usual="cifar10-vit")
        data = page.set_picker()
        arch = gr.Textbox(
            label="Architecture of a weights file", placeholder="a timm name", max_lines=1
        )
    with gr.Row(elem_classes="uploads"):
        weights = gr.File(
            label="Your weights: .safetensors, .pth, .pt, .bin or .ckpt", elem_id="weights"
        )
        zipped = gr.File(label="Your images: a zip of class folders", elem_id="zipped")
    with gr.Accordion("Labels, preprocessing and limits", open=False):
        with gr.Row():
            labels = gr.Textbox(label="Labels, in the order of the outputs", max_lines=6)
            listed = gr.File(label="Or a file of them", elem_classes="uploads")
        with gr.Row():
            mean, std = (gr.Textbox(label=name, max_lines=1) for name in ("Mean", "Std"))
            size = gr.Textbox(label="Size, in px", max_lines=1)
            split = gr.Radio(["auto", "train", "val", "test"], value="auto", label="Split")
        gr.Markdown(LIMITS)
    view = widget("audit")

    def look_inside(event: gr.EventData, visit: Visit, changes: int) -> tuple[Any, ...]:
        """Makes a mistake the shared photo, and the audited model the other tabs' model."""
        visit.own, paths = AUDITED.validate_python(visit.turns["audit"].kept)
        visit.tab = "attention"
        path = paths[event.file]
        return gr.Tabs(selected=visit.tab), *strip.show(path, visit, changes), *[OWN] * len(pickers)

    pickers = [picker for picker in page.followers if picker is not model]
    controls = [model, data, weights, zipped, split, labels, listed, arch, mean, std, size]
    page.serve(tab, audit, controls, Pace.SET, shown_in=view, uses_photo=False)
    outputs = [tabs, *strip.outputs, *pickers]
    view.opened(look_inside, strip.state, outputs, **UNLISTED)


def audit(ask: Ask, name: str, source: str, weights: str, zipped: str, *settings: Any) -> Work:
    split, labels, listed, arch, mean, std, size = settings
    given = ModelOptions.of(arch, mean, std, size)
    names = read_labels(Path(listed)) if listed else split_labels(labels)
    if zipped and not zipped.lower().endswith(".zip"):
        raise InputError(f"{Path(zipped).name} is not a zip. Zip your class folders.")
    if weights and not weights.lower().endswith(weights_file.SUFFIXES):
        raise InputError(f"{Path(weights).name} is not a file of weights.")
    if weights:
        yield Working(f"Reading {Path(weights).name}")
        ref = choose(weights, "classifier", ask.device, given)
    else:
        ref = yield from ask.load(name, "classifier", given)
    if weights and not zipped and source == BUNDLED and not ask.choice:
        return  # her images are still to come
    yield Working("Opening the images")
    source, scope = zipped or source, AuditSettings(None if split == "auto" else split)
    splits = splits_of(ask.reads(source), ask.scratch)
    images = splits[chosen_split(source, splits, scope.split)]()
    ref = matched_to(ref.labelled(names) if names else ref, images)
    assert images.root
    paths = {example.name: images.root / example.name for example in images.examples}
    ask.kept = AUDITED.dump_python((ref, paths), mode="json")
    model = as_image_model(ref.load())
    for stage in audit_set(model, Path(source).name, splits, scope, attacker=cached_attack):
        found = stage.findings
        files = found and {"html": as_html(found), "csv": as_csv(found)}
        yield Working(stage.task, stage.done, files)
