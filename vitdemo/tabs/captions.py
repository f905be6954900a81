"""The Captions tab."""

import gradio as gr

from vitdemo.jobs.captions import caption
from vitdemo.tabs.page import Ask, Page, Work, Working


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("captioner")
        width = gr.Radio([1, 2, 3, 5, 8], value=3, label="Beam width")
        penalty = gr.Radio([0, 0.5, 1, 2], value=1, label="Length penalty")

    def beams(ask: Ask, name: str, width: int, penalty: float) -> Work:
        ref = yield from page.load(ask, name, "captioner")
        photo = ask.photo.copy()
        photo.thumbnail((360, 360))
        facts = {"model": ref.name, "photo": photo, "width": width, "penalty": penalty}
        yield Working("Reading the photo", data=facts | {"steps": [], "captions": []})
        for (tree,) in caption(ref, [ask.photo], width=width, length_penalty=penalty):
            yield Working(f"Searching, step {len(tree.steps)}", data=facts | vars(tree))

    page.serve(tab, "beams", beams, [model, width, penalty])
