"""How the page's listeners are attached."""

from typing import Any

import gradio as gr

UNLISTED: dict[str, Any] = {
    "api_visibility": "private",
    "show_progress": "hidden",
    # Even for hidden progress, the browser would copy each output's value at every status message.
    "show_progress_on": [],
}
ALL_AT_ONCE: dict[str, Any] = {"trigger_mode": "multiple", "concurrency_limit": None}  # they wait


def takes_words(control: Any) -> bool:
    """A box of text, or a menu that only suggests words: neither names a model or a file."""
    return isinstance(control, gr.Textbox) or "words" in (control.elem_classes or ())


def changes_of(control: Any) -> list[Any]:
    """The events at which a control has a new value. What is typed counts once it is entered."""
    typed = isinstance(control, gr.Textbox | gr.Number)
    return [control.submit, control.blur] if typed else [control.change]


def relayed(triggers: list[Any]) -> Any:
    """An event to go on from, with `then`, as soon as one of these happens.

    The listeners of one event run in turn, each when the one before has ended. One could so hear of
    a change minutes late, unless it follows a listener that does nothing.
    """
    return gr.on(triggers, None, js="() => {}", **UNLISTED)
