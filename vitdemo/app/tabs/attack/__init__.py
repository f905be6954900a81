"""The Attack tab: the card, the controls under it, transfer, and the hijack of one patch."""

import gradio as gr

from vitdemo.app.component import component
from vitdemo.app.page import Page
from vitdemo.app.serving.context import DEFAULT
from vitdemo.app.serving.queues import Queue
from vitdemo.app.tabs import hijack
from vitdemo.app.tabs.attack.curves import GPU_SECONDS, robustness
from vitdemo.app.tabs.attack.image import closeup
from vitdemo.app.tabs.attack.settings import defence_picker, settings_boxes
from vitdemo.app.tabs.attack.transfer import transfer
from vitdemo.app.tabs.zero_shot import LABELS
from vitdemo.app.wiring import UNLISTED
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.views.closeup import CloseupChoice
from vitdemo.views.transfer import TransferChoice

USUAL_MODELS = ["cifar10-vit", DEFAULT]
STANDARD_AND_ROBUST = ["cifar10-vit", "cifar10-vit-robust"]
# With the curves' and the hijack's, these add up to the tab's share of ZeroGPU.
IMAGE_GPU_SECONDS, TRANSFER_GPU_SECONDS = 5, 10


def build(page: Page, tab: gr.Tab) -> None:
    card = component("robustness")
    with gr.Row(elem_classes="controls"):
        defence = defence_picker()
        become = gr.Textbox(label="Make the image become", placeholder="anything else", max_lines=1)
        models = page.model_picker(
            "zero-shot", "classifier", usual=USUAL_MODELS, label="Models", scale=2
        )
        robust = gr.Button("Standard against robust")
    with gr.Accordion("Attacks, images and settings", open=False):
        with gr.Row():
            titles = [(attack.title, name) for name, attack in ATTACKS.items()]
            attacks = gr.CheckboxGroup(titles, value=[DEFAULT_ATTACK], label="Attacks")
            labels = gr.Textbox(LABELS, label="Zero-shot labels for the photo", scale=2)
        controls = {"models": models, "attacks": attacks, "defence": defence}
        controls |= settings_boxes(page)

    page.serve(
        tab,
        robustness,
        Queue.SET,
        shown_in=card,
        uses_photo=False,
        gpu_seconds=lambda **_: GPU_SECONDS,
        **controls,
    )
    page.serve(
        tab,
        closeup,
        Queue.PHOTO,
        choice=CloseupChoice,
        gpu_seconds=lambda **_: IMAGE_GPU_SECONDS,
        labels=labels,
        become=become,
        **controls,
    )
    page.serve(
        tab,
        transfer,
        Queue.SET,
        choice=TransferChoice,
        uses_photo=False,
        gpu_seconds=lambda **_: TRANSFER_GPU_SECONDS,
        **controls,
    )
    page.first_choices[closeup.__name__] = CloseupChoice(model=DEFAULT)
    page.presets[models] = STANDARD_AND_ROBUST
    robust.click(lambda: STANDARD_AND_ROBUST, outputs=models, **UNLISTED)
    hijack.build(page, tab)
