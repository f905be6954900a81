"""The study's table, at the foot of the Captions tab."""

import gradio as gr

from vitdemo.app.component import component
from vitdemo.app.page import Page
from vitdemo.captioning.study import read_study
from vitdemo.views.caption_study import CaptionStudy
from vitdemo.views.wire import Update, encode


def build(page: Page, tab: gr.Tab) -> None:
    """The scores are stored, so they come with the page and need no call to the server."""
    component("caption_study", Update("done", encode(CaptionStudy(read_study()))))
