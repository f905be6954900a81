"""The Captions tab."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

import gradio as gr

from vitdemo.api.cache import key_of
from vitdemo.api.models import ModelRef, as_captioner
from vitdemo.app.page import Page
from vitdemo.app.serving.work import Ask, Pace, Work, Working
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import Matches
from vitdemo.captioning.tree import grow_trees
from vitdemo.errors import InputError

MAX_FORCED, MAX_REFERENCES = 200, 5000  # characters
FLICKR_NOTICE = (
    "This small captioner learned from Flickr8k, which shows mostly people and dogs, so it sees "
    "them everywhere. Pick smolvlm for one that is slower and knows far more."
)


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("captioner")
        width = gr.Radio([1, 2, 3, 5, 8], value=3, label="Beam width", min_width=330)
        begin = gr.Textbox(label="Force the first words", placeholder="a photo of", max_lines=1)
        with gr.Accordion("Search settings", open=False):
            penalty = gr.Radio([0, 0.5, 1, 2], value=1, label="Length penalty")
            runs = [("none", 0), ("pairs", 2), ("triples", 3)]
            no_repeat = gr.Radio(runs, value=0, label="Block repeated runs of tokens")
    rules = [width, penalty, no_repeat]

    page.serve(tab, beams, [model, begin, *rules], Pace.PHOTO)
    with gr.Row(elem_classes="controls"):
        others = page.model_picker("captioner", label="Other captioners", usual=[], own=False)
        references = gr.Textbox(label="Reference captions, one to a line", max_lines=6, scale=2)

    page.serve(tab, rivals, [model, others, references, *rules], Pace.PHOTO)


def beams(ask: Ask, name: str, begin: str, width: int, penalty: float, runs: int) -> Work:
    if len(begin) > MAX_FORCED:
        raise InputError(f"Force at most {MAX_FORCED} characters.")
    ref = yield from ask.load(name, "captioner")
    if ref.name.startswith("flickr8k-"):
        ask.notices.append(FLICKR_NOTICE)
    photo = ask.photo.image.copy()
    photo.thumbnail((448, 448))
    facts = {"model": ref.title, "photo": photo, "width": width, "penalty": penalty}
    yield Working("Reading the photo", data=facts | {"steps": [], "captions": []})
    search = BeamSettings(width, penalty, no_repeat=runs)
    for (tree,) in grow_trees(
        as_captioner(ref.load()), [ask.photo.image], search, begin=begin, words=True
    ):
        yield Working(f"Searching, step {len(tree.steps)}", data=facts | vars(tree))


def rivals(ask: Ask, name: str, others: list[str], typed: str, *rules: Any) -> Work:
    if len(typed) > MAX_REFERENCES:
        raise InputError(f"References may have {MAX_REFERENCES:,} characters in all.")
    earlier, ask.kept = ask.kept or {}, {}
    wanted = [line for line in typed.splitlines() if line.strip()]
    if not (ask.choice or others or wanted):
        return
    beam, rows = BeamSettings(rules[0], rules[1], no_repeat=rules[2]), {}
    for each in (name, *others):
        try:
            ref = yield from ask.load(each, "captioner")
        except InputError as error:  # the other captioners are still worth having
            ask.notices.append(str(error))
            continue
        for search in (replace(beam, width=1), beam):
            text = yield from _best(ask, ref, search, earlier)
            row = {"model": ref.title, "width": search.width, "text": text}
            rows[ref, search] = row | {"marked": Matches.of(text, wanted) if wanted else None}
            yield Working(f"Running {ref.title}", data=list(rows.values()))


def _best(
    ask: Ask, ref: ModelRef, rules: BeamSettings, earlier: dict[str, str]
) -> Generator[Working, None, str]:
    """Kept, so that typing a reference does not run the models again."""
    key = key_of((ref, rules, ask.photo.digest))
    if (text := earlier.get(key)) is None:
        for (tree,) in grow_trees(as_captioner(ref.load()), [ask.photo.image], rules):
            yield Working(f"Running {ref.title}, step {len(tree.steps)}")
        text = tree.captions[0].text
    ask.kept = ask.kept | {key: text}
    return text
