"""The boxes of the Your model tab."""

from typing import Any

import gradio as gr

from vitdemo.app.page import MAX_UPLOAD_GB, Page
from vitdemo.app.wiring import UNLISTED
from vitdemo.caller import box_name
from vitdemo.data.archive import MAX_FILES, MAX_GB
from vitdemo.data.places import BUNDLED_200
from vitdemo.models.options import BOXES, Option

LIMITS = (
    f"A file may have {MAX_UPLOAD_GB} GB, and a zip {MAX_FILES:,} files and {MAX_GB} GB "
    "unpacked. Uploads are yours alone, and are deleted within two hours."
)


def audit_boxes(page: Page) -> dict[str, Any]:
    """By the keywords of the audit's work."""
    boxes: dict[str, Any] = {}
    with gr.Row(elem_classes="controls"):
        boxes["model"] = page.model_picker("classifier", "zero-shot", usual="cifar10-vit")
        boxes["data"] = page.set_picker(BUNDLED_200)
        boxes["arch"] = _box(BOXES["arch"])
    with gr.Row(elem_classes="uploads"):
        label = "Your weights: model.zip, .safetensors, .pth, .pt, .bin or .ckpt"
        boxes["weights"] = weights = gr.File(label=label, elem_id="weights")
        page.pickers.set_upload(boxes["data"], elem_id="zipped")
    # Uploaded weights take the picked model's place.
    weights.change(lambda file: gr.update(visible=not file), weights, boxes["model"], **UNLISTED)

    with gr.Accordion("Labels, preprocessing and limits", open=False):
        with gr.Row():
            boxes["labels"] = gr.Textbox(label=box_name("labels"), lines=2, max_lines=6)
            boxes["label_file"] = gr.File(label="Or a file of them", elem_classes="uploads")
        with gr.Row():
            boxes |= {name: _box(BOXES[name]) for name in BOXES if name not in boxes}
        with gr.Row():
            splits = ["auto", "train", "val", "test"]
            boxes["split"] = gr.Radio(splits, value="auto", label="Split")
        gr.Markdown(LIMITS)
    return boxes


def _box(option: Option) -> gr.Checkbox | gr.Textbox:
    if option.is_switch:
        return gr.Checkbox(label=option.label)
    return gr.Textbox(label=option.label, placeholder=option.hint, max_lines=1, min_width=120)
