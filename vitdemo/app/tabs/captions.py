"""The Captions tab."""

from collections.abc import Generator
from dataclasses import replace

import gradio as gr

from vitdemo.api.cache import key_of
from vitdemo.api.caption import Caption
from vitdemo.app.page import Page
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.tabs import caption_study, dictation
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import Matches
from vitdemo.captioning.tree import Tree, grow_trees, with_word_maps
from vitdemo.errors import InputError
from vitdemo.models.captioner import Captioner
from vitdemo.models.loading import file_stamp
from vitdemo.notices import About, Notice
from vitdemo.views.beams import Beams
from vitdemo.views.captioners import BestCaption, Captioners, CaptionersChoice
from vitdemo.views.wire import Json

MAX_FORCED, MAX_REFERENCES = 200, 5000  # characters
FLICKR_NOTICE = Notice(
    About.DATA,
    "This small captioner learned from Flickr8k, which shows mostly people and dogs, so it sees "
    "them everywhere. Pick smolvlm for one that knows far more.",
)


def build(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="controls"):
        model = page.model_picker("captioner")
        width = gr.Radio([1, 2, 3, 5, 8], value=3, label="Beam width", min_width=330)
        begin = gr.Textbox(label="Force the first words", placeholder="A close-up of", max_lines=1)
        with gr.Accordion("Search settings", open=False):
            penalty = gr.Radio([0, 0.5, 1, 2], value=1, label="Length penalty")
            runs = [("none", 0), ("pairs", 2), ("triples", 3)]
            no_repeat = gr.Radio(runs, value=0, label="Block repeated runs of tokens")
    search = {"model": model, "width": width, "penalty": penalty, "no_repeat": no_repeat}
    search["begin"] = begin

    page.serve(tab, beams, Queue.PHOTO, **search)
    with gr.Row(elem_classes="controls"):
        others = page.model_picker("captioner", label="Other captioners", usual=[], own=False)
        references = gr.Textbox(
            label="Reference captions, one to a line",
            placeholder="Shift+Enter, or a click elsewhere, scores against them",
            lines=2,  # in a box of one line, Enter submits
            max_lines=6,
            scale=2,
        )

    controls = search | {"others": others, "references": references}
    page.serve(tab, captioners, Queue.PHOTO, choice=CaptionersChoice, **controls)
    dictation.build(page, tab)
    caption_study.build(page, tab)


def beams(
    context: Context, *, model: str, begin: str, width: int, penalty: float, no_repeat: int
) -> Work[Beams]:
    _check_length(begin)
    loaded = yield from context.captioner(model)
    if loaded.name.startswith("flickr8k-"):
        context.notices.append(FLICKR_NOTICE)
    photo, settings = context.photo.image, BeamSettings(width, penalty, no_repeat=no_repeat)
    message = Beams.of(loaded.name, photo, Tree((), ()), settings)
    yield Progress("Reading the photo", message=message)
    for (tree,) in grow_trees(loaded, [photo], settings, begin=begin, words=True):
        message = Beams.of(loaded.name, message.photo, tree, settings)
        yield Progress(f"Searching, step {len(tree.steps)}", message=message)
    for index in range(len(tree.captions)):
        yield Progress("Finding each word in the photo", index / len(tree.captions), message)
        tree = with_word_maps(loaded, photo, tree, index)
        message = Beams.of(loaded.name, message.photo, tree, settings)
    yield message


def captioners(
    context: Context,
    *,
    model: str,
    others: list[str],
    references: str,
    begin: str,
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
    _check_length(begin)
    beam, rows = BeamSettings(width, penalty, no_repeat=no_repeat), {}
    for name in (model, *others):
        try:
            loaded = yield from context.captioner(name)
            for settings in (replace(beam, width=1), beam):
                best = yield from _best(context, loaded, settings, begin, earlier)
                matches = Matches.of(best["text"], lines) if lines else None
                row = BestCaption(loaded.name, settings.width, **best, matches=matches)
                rows[loaded.source, settings] = row
                yield Progress(f"Running {loaded.name}", message=Captioners(tuple(rows.values())))
        except InputError as error:  # the other captioners are still worth having
            context.notices.append(Notice(About.LEFT_OUT, str(error)))


def _check_length(begin: str) -> None:
    if len(begin) > MAX_FORCED:
        raise InputError(f"Force at most {MAX_FORCED} characters.")


def _best(
    context: Context, model: Captioner, settings: BeamSettings, begin: str, earlier: Json
) -> Generator[Progress, None, Json]:
    """It is saved, so that typing a reference does not run the models again."""
    files = model.source and file_stamp(model.source)
    key = key_of((model.source, files, settings, begin, context.photo.digest))
    if (best := earlier.get(key)) is None:
        for (tree,) in grow_trees(model, [context.photo.image], settings, begin=begin):
            yield Progress(f"Running {model.name}, step {len(tree.steps)}")
        best = vars(Caption.all_of(tree)[0])
    context.saved = context.saved | {key: best}
    return best
