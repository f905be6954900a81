"""Building and serving the page."""

import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

import gradio as gr
from spaces.config import Config

from vitdemo.api.models import ModelRef, keep_every_model
from vitdemo.app import endpoints, link
from vitdemo.app.component import STYLESHEETS, component
from vitdemo.app.page import MAX_UPLOAD_GB, Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.folders import delete_when_stopped, keep_uploads_apart
from vitdemo.app.serving.trust import LOOPBACK
from vitdemo.app.serving.uploads import FILE_LIFETIME, SWEEP_EVERY
from vitdemo.app.tabs import (
    attack,
    attention,
    captions,
    compare,
    features,
    patches,
    train,
    your_model,
    zero_shot,
)
from vitdemo.app.warm import load_models, prepare_space
from vitdemo.models.hardware import pick_device

TITLE = "<h1>vitdemo</h1><p>Look inside a vision transformer.</p>"


def build(*, data: str | None, own: ModelRef | None, device: str | None, local: bool) -> Page:
    # Gradio would summarise its last 10,000 events after each one, for a page that is switched off.
    os.environ["GRADIO_ANALYTICS_CACHE_FREQUENCY"] = str(sys.maxsize)
    keep_uploads_apart()
    deletion = (SWEEP_EVERY, FILE_LIFETIME)
    with gr.Blocks(title="vitdemo", analytics_enabled=False, delete_cache=deletion) as blocks:
        page = Page(blocks, device=device, data=data, own=own, local=local)
        with gr.Row(elem_id="masthead"):
            gr.HTML(TITLE, elem_id="title", apply_default_css=False, js_on_load=None)
            component("tour")
            address = component("link")
            strip = PhotoStrip(page)
        tabs = gr.Tabs()
        builders: dict[str, Callable[[Page, gr.Tab], None]] = {
            "Patches": patches.build,
            "Attention": attention.build,
            "Features": partial(features.build, strip=strip),
            "Captions": captions.build,
            "Zero-shot": zero_shot.build,
            "Attack": attack.build,
            "Compare": partial(compare.build, strip=strip),
            "Your model": partial(your_model.build, strip=strip, tabs=tabs),
            "Train": partial(train.build, tabs=tabs),
        }
        with tabs:
            for title, fill in builders.items():
                with gr.Tab(title, id=title.lower()) as tab:
                    fill(page, tab)
        page.wake_open_tab()
        link.build(page, address, strip, tabs)
        endpoints.build(page)
        page.pickers.listen([page.photo_changes.change, *(tab.select for tab in tabs.children)])
    blocks.queue(max_size=2048)
    return page


def launch(
    host: str, port: int | None, data: str | None, own: ModelRef | None, device: str | None
) -> None:
    pick_device(device)
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    local = host in LOOPBACK and not {"SPACE_ID", "GRADIO_SHARE"} & os.environ.keys()
    fonts = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    if Config.zero_gpu:  # a worker forgets what it loads, but inherits what is loaded here
        keep_every_model()  # their weights wait on disk, and their downloads may be deleted
        print(*load_models(device), sep="\n", file=sys.stderr)
    page = build(data=data, own=own, device=device, local=local)
    delete_when_stopped()
    threading.Thread(target=_forget_old_uploads, args=(page,), daemon=True).start()
    page.blocks.launch(
        server_name=host,
        server_port=port,
        theme=gr.themes.Base(primary_hue="indigo", neutral_hue="slate", **fonts),
        css_paths=STYLESHEETS,
        footer_links=[],
        max_threads=1024,  # each open view of each visitor waits in one
        max_file_size=f"{MAX_UPLOAD_GB}gb",
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        prevent_thread_lock=True,
    )
    try:
        if Config.zero_gpu:
            prepare_space(page)
        page.blocks.block_thread()  # until Ctrl-C
    finally:
        page.runs.stop()


def _forget_old_uploads(page: Page) -> None:
    while True:
        time.sleep(SWEEP_EVERY)
        page.runs.forget_old_uploads()
