"""The boxes of the Your model tab."""

from typing import Any

import gradio as gr

from vitdemo.app.page import MAX_UPLOAD_GB, Page
from vitdemo.app.wiring import UNLISTED
from vitdemo.caller import BOXES
from vitdemo.data.archive import MAX_FILES, MAX_GB
from vitdemo.data.places import BUNDLED_200

LIMITS = (
    f"A file may have {MAX_UPLOAD_GB} GB, and a zip {MAX_FILES:,} files and {MAX_GB} GB "
    "unpacked. Uploads are yours alone, and are deleted within two hours."
)
INPUT_HINTS = {
    "mean": "0.485, 0.456, 0.406",
    "std": "0.229, 0.224, 0.225",
    "size": "224, or 256x128",
    "resize": "squash or crop",
    "crop": "0.875",
    "interpolation": "bilinear",
}


def audit_boxes(page: Page) -> dict[str, Any]:
    """By the keywords of the audit's work."""
    boxes: dict[str, Any] = {}
    with gr.Row(elem_classes="controls"):
        boxes["model"] = page.model_picker("classifier", "zero-shot", usual="cifar10-vit")
        boxes["data"] = page.set_picker(BUNDLED_200)
        boxes["arch"] = gr.Textbox(
            label=BOXES["arch"], placeholder="a name from timm or torchvision", max_lines=1
        )
    with gr.Row(elem_classes="uploads"):
        label = "Your weights: model.zip, .safetensors, .pth, .pt, .bin or .ckpt"
        boxes["weights"] = weights = gr.File(label=label, elem_id="weights")
        page.pickers.set_upload(boxes["data"], elem_id="zipped")
    # Uploaded weights take the picked model's place.
    weights.change(lambda file: gr.update(visible=not file), weights, boxes["model"], **UNLISTED)

    with gr.Accordion("Labels, preprocessing and limits", open=False):
        with gr.Row():
            boxes["labels"] = gr.Textbox(label=BOXES["labels"], lines=2, max_lines=6)
            boxes["label_file"] = gr.File(label="Or a file of them", elem_classes="uploads")
        with gr.Row():
            for name, hint in INPUT_HINTS.items():
                boxes[name] = gr.Textbox(
                    label=name.capitalize(), placeholder=hint, max_lines=1, min_width=120
                )
        with gr.Row():
            boxes["multi_label"] = gr.Checkbox(label="Multi-label: a sigmoid for each label")
            splits = ["auto", "train", "val", "test"]
            boxes["split"] = gr.Radio(splits, value="auto", label="Split")
        gr.Markdown(LIMITS)
    return boxes
