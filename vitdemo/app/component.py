"""The `gr.HTML` that hosts a view, or one of the page's own modules."""

import json
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
from pydantic import TypeAdapter, ValidationError

from vitdemo.views import assets
from vitdemo.views.wire import Update

STATIC = Path(__file__).parent / "static"
STYLESHEETS = [*assets.stylesheets(*assets.NAMES), STATIC / "page.css", STATIC / "tour.css"]
SCRIPT = """// Gradio offers the events that are quoted here: "choose", "rerun", "stop" and "open".
vitdemoModules.{name}().then(([{{ host }}, view]) =>
  host(view.default, {{ element, props, trigger, watch }}));"""
# The modules stand apart from the script, which Gradio searches many times for each new visitor.
HEAD = "<script>(window.vitdemoModules ??= {{}}).{name} = () => {modules};</script>"

Choice = TypeVar("Choice")


def component(name: str, first: Update | None = None) -> gr.HTML:
    module = assets.module_of(name) if name in assets.NAMES else STATIC / f"{name}.js"
    # The template is constant, so Gradio never patches away what the module has drawn.
    return gr.HTML(
        first and as_value(first),
        html_template='<div class="host"></div>',
        head=HEAD.format(name=name, modules=assets.imported(STATIC / "host.js", module)),
        js_on_load=SCRIPT.format(name=name),
        apply_default_css=False,
        elem_id=name,
    )


def as_value(update: Update) -> dict[str, Any]:
    """The update for `static/host.js`, with each field of its message as JSON text.

    Gradio streams the differences between values, and gets them wrong where a nested list shrinks.
    So no list is sent as a list. A field that stays the same is still sent only once.
    """
    message = update.message
    if message is not None:
        message = {name: json.dumps(field) for name, field in message.items()}
    return vars(update) | {"message": message, "notices": json.dumps(update.notices)}


def choice_in(event: gr.EventData, kind: type[Choice]) -> Choice:
    """What a module sent with its event."""
    try:
        return TypeAdapter(kind).validate_python(event.choice)
    except ValidationError:
        raise gr.Error(
            "That choice cannot be used. Reload the page.", print_exception=False
        ) from None
