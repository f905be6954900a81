"""What the tabs share: their pickers, and the wiring of views."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from vitdemo.api.models import ModelRef, kind_of
from vitdemo.app.serving.runs import Runs
from vitdemo.app.serving.view import View
from vitdemo.app.serving.visit import Visit, open_photo
from vitdemo.app.serving.work import DEFAULT, OWN, Ask, Pace, Work
from vitdemo.app.widget import widget
from vitdemo.data.places import BUNDLED
from vitdemo.models import catalog

MAX_UPLOAD_GB = 2
UNLISTED: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}
ALL_AT_ONCE: dict[str, Any] = {"trigger_mode": "multiple", "concurrency_limit": None}  # they wait


class Page:
    def __init__(
        self,
        blocks: gr.Blocks,
        *,
        device: str | None,
        data: str | None,
        own: ModelRef | None,
        local: bool,
    ) -> None:
        self.blocks, self.data = blocks, data
        self.usual, self.runs = Ask(open_photo(), device, local, own), Runs()
        self.views: list[View] = []
        self.followers: list[gr.Dropdown] = []  # the pickers that turn to an audited model
        self.presets: dict[gr.Dropdown, Any] = {}  # what a button sets a picker to
        self.visit = gr.State(Visit())
        self.photo_changes = gr.State(0)

    def model_picker(
        self,
        *kinds: catalog.Kind,
        usual: str | list[str] = DEFAULT,
        own: bool = True,
        **options: Any,
    ) -> gr.Dropdown:
        """It starts on the operator's model if that is of one of the `kinds`, else on `usual`."""
        choices = [(f"default {kinds[0]}", DEFAULT), *((n, n) for n in catalog.names(*kinds))]
        many, value = isinstance(usual, list), usual
        if own and self.usual.own and kind_of(self.usual.own.load()) in kinds:
            value = [OWN] if many else OWN
        picker = gr.Dropdown(
            [*choices, (OWN, OWN)],
            value=value,
            multiselect=many,
            allow_custom_value=self.usual.local,
            interactive=True,
            **{"label": "Model", "elem_classes": None if many else "model"} | options,
        )
        if own and not many and "classifier" in kinds:
            self.followers.append(picker)
        return picker

    def set_picker(self) -> gr.Dropdown:
        """It starts on the operator's set only beside the operator's model, which can read it."""
        own = [(Path(self.data).resolve().name, self.data)] if self.data else []
        return gr.Dropdown(
            [("20 CIFAR-10 images", BUNDLED), ("CIFAR-10 test set", "cifar10"), *own],
            value=self.data if self.data and self.usual.own else BUNDLED,
            label="Set, or its path" if self.usual.local else "Set",
            allow_custom_value=self.usual.local,
            interactive=True,
        )

    def serve(
        self,
        tab: gr.Tab,
        work: Callable[..., Work],
        controls: Sequence[Any],
        pace: Pace,
        *,
        shown_in: gr.HTML | None = None,
        uses_photo: bool = True,
        gpu_seconds: Callable[..., int] | None = None,
    ) -> None:
        """Shows `work(ask, *values of controls)` in the widget of its name, while `tab` is open."""
        name = work.__name__
        shown_in = shown_in or widget(name)
        shared = (self.usual, self.runs)
        view = View(name, tab.id, work, controls, pace, gpu_seconds, uses_photo, *shared)
        self.views.append(view)
        triggers = [self.blocks.load, tab.select, self.photo_changes.change]
        for control in controls:
            typed = isinstance(control, gr.Textbox | gr.Number)
            triggers += [control.submit, control.blur] if typed else [control.change]
        # The listeners of one event run in turn, each when the one before has ended. A view would
        # so hear of a change minutes late, unless it follows a listener that does nothing.
        relay = gr.on(triggers, None, js="() => {}", **UNLISTED)
        for listen in (relay.then, shown_in.input):
            listen(view.run, [self.visit, *controls], shown_in, **ALL_AT_ONCE, **UNLISTED)
        shown_in.stop(view.stop, self.visit, queue=False, **UNLISTED)
