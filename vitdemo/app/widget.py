"""A `gr.HTML` that one of the scripts in `widgets/` draws."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr
from matplotlib import colormaps

from vitdemo.evaluation.figures import DIVERGING, SEQUENTIAL

FOLDER = Path(__file__).parent / "widgets"
STYLESHEETS = sorted(FOLDER.glob("*.css"))


def widget(name: str, value: Any = None) -> gr.HTML:
    script = (FOLDER / f"{name}.js").read_text(encoding="utf-8")
    # The template is constant, so Gradio never patches away what the script has drawn.
    return gr.HTML(
        value,
        html_template='<div class="vd"></div>',
        js_on_load=f"{_kit()}\n{script}",
        apply_default_css=False,
        elem_id=name,
    )


@cache
def _kit() -> str:
    ramps = {
        kind: colormaps[name].resampled(64)(range(64), bytes=True)[:, :3].tolist()
        for kind, name in (("sequential", SEQUENTIAL), ("diverging", DIVERGING))
    }
    scripts = (path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("kit/*.js")))
    return "\n".join([f"const RAMPS = {json.dumps(ramps)};", *scripts])
