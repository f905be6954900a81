"""The Captions tab."""

from collections.abc import Generator
from dataclasses import replace

import gradio as gr

from vitdemo.api.cache import key_of
from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.serving.worker import Queue
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import Matches
from vitdemo.captioning.tree import Tree, grow_trees
from vitdemo.errors import InputError
from vitdemo.models.captioner import Captioner
from vitdemo.models.loading import file_stamp
from vitdemo.views.beams import Beams
from vitdemo.views.captioners import BestCaption, Captioners, CaptionersChoice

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
    search = {"model": model, "width": width, "penalty": penalty, "no_repeat": no_repeat}

    page.serve(tab, beams, Queue.PHOTO, begin=begin, **search)
    with gr.Row(elem_classes="controls"):
        others = page.model_picker("captioner", label="Other captioners", usual=[], own=False)
        references = gr.Textbox(label="Reference captions, one to a line", max_lines=6, scale=2)

    controls = search | {"others": others, "references": references}
    page.serve(tab, captioners, Queue.PHOTO, choice=CaptionersChoice, **controls)


def beams(
    context: Context, *, model: str, begin: str, width: int, penalty: float, no_repeat: int
) -> Work[Beams]:
    if len(begin) > MAX_FORCED:
        raise InputError(f"Force at most {MAX_FORCED} characters.")
    loaded = yield from context.captioner(model)
    if loaded.name.startswith("flickr8k-"):
        context.notices.append(FLICKR_NOTICE)
    photo, settings = context.photo.image, BeamSettings(width, penalty, no_repeat=no_repeat)
    message = Beams.of(loaded.name, photo, Tree((), ()), settings)
    yield Progress("Reading the photo", message=message)
    for (tree,) in grow_trees(loaded, [photo], settings, begin=begin, words=True):
        message = Beams.of(loaded.name, message.photo, tree, settings)
        yield Progress(f"Searching, step {len(tree.steps)}", message=message)


def captioners(
    context: Context,
    *,
    model: str,
    others: list[str],
    references: str,
    width: int,
    penalty: float,
    no_repeat: int,
    choice: CaptionersChoice,
) -> Work[Captioners]:
    if len(references) > MAX_REFERENCES:
        raise InputError(f"References may have {MAX_REFERENCES:,} characters in all.")
    earlier, context.saved = context.saved or {}, {}
    lines = [line for line in references.splitlines() if line.strip()]
    if not (choice.requested or others or lines):
        return
    beam, rows = BeamSettings(width, penalty, no_repeat=no_repeat), {}
    for name in (model, *others):
        try:
            loaded = yield from context.captioner(name)
        except InputError as error:  # the other captioners are still worth having
            context.notices.append(str(error))
            continue
        for settings in (replace(beam, width=1), beam):
            text = yield from _best(context, loaded, settings, earlier)
            matches = Matches.of(text, lines) if lines else None
            rows[loaded.source, settings] = BestCaption(loaded.name, settings.width, text, matches)
            yield Progress(f"Running {loaded.name}", message=Captioners(tuple(rows.values())))


def _best(
    context: Context, model: Captioner, settings: BeamSettings, earlier: dict[str, str]
) -> Generator[Progress, None, str]:
    """It is saved, so that typing a reference does not run the models again."""
    files = model.source and file_stamp(model.source)
    key = key_of((model.source, files, settings, context.photo.digest))
    if (text := earlier.get(key)) is None:
        for (tree,) in grow_trees(model, [context.photo.image], settings):
            yield Progress(f"Running {model.name}, step {len(tree.steps)}")
        text = tree.captions[0].text
    context.saved = context.saved | {key: text}
    return text
