"""The Your model tab."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import make_archive
from tempfile import mkdtemp
from typing import Any

import gradio as gr
from pydantic import TypeAdapter

from vitdemo.api.cache import cached_attack
from vitdemo.api.models import ModelRef, as_image_model, choose, matched_to
from vitdemo.app.component import choice_in, component
from vitdemo.app.page import MAX_UPLOAD_GB, UNLISTED, Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.context import OWN, Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.visit import Visit
from vitdemo.app.serving.worker import Queue
from vitdemo.caller import BOXES
from vitdemo.data.archive import MAX_FILES, MAX_GB
from vitdemo.data.label_lists import read_labels, split_labels
from vitdemo.data.labelled import FileExample, chosen_split, splits_of
from vitdemo.data.places import BUNDLED, BUNDLED_200
from vitdemo.errors import InputError
from vitdemo.evaluation.audit import AuditSettings, audit_set
from vitdemo.evaluation.metrics import Share
from vitdemo.models.catalog import CATALOG, TRUNK
from vitdemo.models.classes import outputs_of
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.models.options import ModelOptions
from vitdemo.views.audit import Audit, AuditChoice, OpenMistake

LIMITS = (
    f"A file may have {MAX_UPLOAD_GB} GB, and a zip {MAX_FILES:,} files and {MAX_GB} GB "
    "unpacked. Uploads are yours alone, and are deleted within two hours."
)
MAX_TRAINED = 2000
INPUT_HINTS = {
    "mean": "0.485, 0.456, 0.406",
    "std": "0.229, 0.224, 0.225",
    "size": "224, or 256x128",
    "resize": "squash or crop",
    "crop": "0.875",
    "interpolation": "bilinear",
}


@dataclass(frozen=True)
class Audited:
    """What is saved of an audit, for opening its mistakes in the other tabs."""

    model: ModelRef
    paths: dict[str, Path]  # by the image's name


AUDITED = TypeAdapter(Audited)


def build(page: Page, tab: gr.Tab, strip: PhotoStrip, tabs: gr.Tabs) -> None:
    controls = _controls(page)
    view = component("audit")
    pickers = [picker for picker in page.followers if picker is not controls["model"]]

    def look_inside(event: gr.EventData, visit: Visit, changes: int) -> tuple[Any, ...]:
        """Makes a mistake the shared photo, and the audited model the other tabs' model."""
        audited = AUDITED.validate_python(visit.views["audit"].saved)
        file, visit.own = choice_in(event, OpenMistake).file, audited.model
        own = ([OWN] if picker.multiselect else OWN for picker in pickers)
        if file is None:
            return *[gr.skip()] * 3, *own
        visit.tab = "attention"
        return gr.Tabs(selected=visit.tab), *strip.show(audited.paths[file], visit, changes), *own

    def keep_model(visit: Visit, saved: Any) -> None:
        if (model := AUDITED.validate_python(saved).model).name not in CATALOG:
            visit.own = model

    for upload, picker in (("weights", "model"), ("zipped", "data")):  # which it stands in for
        controls[upload].change(
            lambda file: gr.update(visible=not file), controls[upload], controls[picker], **UNLISTED
        )
    page.serve(
        tab,
        audit,
        Queue.SET,
        choice=AuditChoice,
        shown_in=view,
        uses_photo=False,
        on_saved=keep_model,
        **controls,
    )
    view.open(look_inside, strip.state, [tabs, *strip.outputs, *pickers], **UNLISTED)


def _controls(page: Page) -> dict[str, Any]:
    controls: dict[str, Any] = {}
    with gr.Row(elem_classes="controls"):
        controls["model"] = page.model_picker("classifier", "zero-shot", usual="cifar10-vit")
        controls["data"] = page.set_picker(BUNDLED_200)
        controls["arch"] = gr.Textbox(
            label=BOXES["arch"], placeholder="a name from timm or torchvision", max_lines=1
        )
    with gr.Row(elem_classes="uploads"):
        controls["weights"] = gr.File(
            label="Your weights: .safetensors, .pth, .pt, .bin or .ckpt", elem_id="weights"
        )
        controls["zipped"] = gr.File(label="Your images: a zip of class folders", elem_id="zipped")
    with gr.Row(elem_classes="controls"):
        start = gr.Button(f"No weights? Train a head on {TRUNK} from the zip")
        controls["train"] = train = gr.Checkbox(visible="hidden")
    start.click(lambda: True, outputs=train, **UNLISTED)
    for upload in ("weights", "zipped"):
        controls[upload].change(lambda: False, outputs=train, **UNLISTED)
    with gr.Accordion("Labels, preprocessing and limits", open=False):
        with gr.Row():
            controls["labels"] = gr.Textbox(label=BOXES["labels"], lines=2, max_lines=6)
            controls["label_file"] = gr.File(label="Or a file of them", elem_classes="uploads")
        with gr.Row():
            for name, hint in INPUT_HINTS.items():
                controls[name] = gr.Textbox(
                    label=name.capitalize(), placeholder=hint, max_lines=1, min_width=120
                )
        with gr.Row():
            controls["multi_label"] = gr.Checkbox(label="Multi-label: a sigmoid for each label")
            splits = ["auto", "train", "val", "test"]
            controls["split"] = gr.Radio(splits, value="auto", label="Split")
        gr.Markdown(LIMITS)
    return controls


def audit(
    context: Context,
    *,
    model: str,
    data: str,
    weights: str | None,
    zipped: str | None,
    split: str,
    labels: str,
    label_file: str | None,
    choice: AuditChoice,
    multi_label: bool,
    train: bool,
    **typed: str,
) -> Work[Audit]:
    options = ModelOptions.of(multi_label=multi_label or None, **typed)
    if options.code:
        start = "python app.py --model best.pth --arch file.py:name"
        raise InputError(f"The page runs nobody's code. At your own machine, start it so: {start}")
    names = read_labels(Path(label_file)) if label_file else split_labels(labels)
    _check_uploads(weights, zipped)
    trained = None
    if train:
        ref, trained = yield from _trained(context, zipped)
    elif weights:
        yield Progress(f"Reading {Path(weights).name}")
        ref = choose(weights, "classifier", context.device, options)
    else:
        ref = yield from context.reference(model, "classifier", options)
    if weights and not zipped and data in (BUNDLED, BUNDLED_200) and not choice.requested:
        return  # her images are still to come

    yield Progress("Opening the images")
    source, settings = zipped or data, AuditSettings(None if split == "auto" else split)
    splits = splits_of(context.reads(source), context.scratch)
    images = splits[chosen_split(source, splits, settings.split)]()
    try:
        ref = matched_to(ref.labelled(names) if names else ref, images)
        outputs_of(as_image_model(ref.load()), images)
    except InputError as error:
        if weights or not zipped:
            raise
        raise InputError(
            f"{error} Upload the weights that go with these images, or train a head."
        ) from error
    paths = {each.name: each.path for each in images.examples if isinstance(each, FileExample)}
    context.saved = AUDITED.dump_python(Audited(ref, paths), mode="json")
    loaded, title = as_image_model(ref.load()), Path(source).resolve().name
    for stage in audit_set(loaded, title, splits, settings, attacker=cached_attack):
        yield Progress(
            stage.task, stage.done, Audit.of(stage.findings, trained) if stage.findings else None
        )


def _trained(
    context: Context, zipped: str | None
) -> Generator[Progress, None, tuple[ModelRef, bytes]]:
    """A head on her images, and its folder as a zip."""
    from vitdemo.training.head import train_head  # the page need not wait for Accelerate
    from vitdemo.training.store import checked_sets

    if not (zipped and context.scratch):
        raise InputError("First put a zip of class folders under “Your images”.")
    sets, folder = checked_sets(zipped, context.scratch), Path(mkdtemp(dir=context.scratch))
    if len(sets[0]) > MAX_TRAINED:
        raise InputError(f"The page trains on {MAX_TRAINED:,} images at most. Zip fewer.")
    for step in train_head(sets, folder, device=context.device):
        yield Progress(f"Reading the images with {TRUNK}", step.done)
    right = round(step.history[-1]["val_accuracy"] * step.scored)
    share = Share.of([True] * right + [False] * (step.scored - right))
    how = "by cross-validation" if step.cross_validated else "on the val split"
    context.notices.append(
        f"Your model is trained, and is in every tab. Its accuracy {how} is {share}."
    )
    ref = replace(choose(str(folder), "classifier", context.device), called="your head")
    return ref, Path(make_archive(str(folder), "zip", folder)).read_bytes()


def _check_uploads(weights: str | None, zipped: str | None) -> None:
    if weights and not weights.lower().endswith(SUFFIXES):
        advice = " Put it under “Your images”." * weights.lower().endswith(".zip")
        raise InputError(f"{Path(weights).name} is not a file of weights.{advice}")
    if zipped and not zipped.lower().endswith(".zip"):
        is_weights = zipped.lower().endswith(SUFFIXES)
        advice = "Put it under “Your weights”" if is_weights else "Zip your class folders"
        raise InputError(f"{Path(zipped).name} is not a zip. {advice}.")
