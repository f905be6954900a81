"""What the tabs share: their pickers, and the wiring of views."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from vitdemo.api.models import ModelRef, kind_of
from vitdemo.app.component import component
from vitdemo.app.serving.binding import Binding
from vitdemo.app.serving.context import DEFAULT, OWN, Context
from vitdemo.app.serving.replies import Work
from vitdemo.app.serving.runs import Runs
from vitdemo.app.serving.visit import Visit, open_photo
from vitdemo.app.serving.worker import Queue
from vitdemo.data.places import BUNDLED, BUNDLED_200
from vitdemo.models import catalog

MAX_UPLOAD_GB = 2
SETS = (
    ("20 CIFAR-10 images", BUNDLED),
    ("200 CIFAR-10 images", BUNDLED_200),
    ("CIFAR-10 test set", "cifar10"),
)
UNLISTED: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}
ALL_AT_ONCE: dict[str, Any] = {"trigger_mode": "multiple", "concurrency_limit": None}  # they wait


def changes_of(control: Any) -> list[Any]:
    """The events at which a control has a new value. What is typed counts once it is entered."""
    typed = isinstance(control, gr.Textbox | gr.Number)
    return [control.submit, control.blur] if typed else [control.change]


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
        self.usual, self.runs = Context(open_photo(), device, local, own), Runs()
        self.bindings: list[Binding] = []
        self.followers: list[gr.Dropdown] = []  # the pickers that turn to an audited model
        self.presets: dict[gr.Dropdown, Any] = {}  # what a button sets a picker to
        self.visit = gr.State(Visit())
        self.photo_changes = gr.State(0)

    @property
    def starts_on_own_set(self) -> bool:
        """Only beside the operator's model, which knows that set's classes."""
        return bool(self.data and self.usual.own)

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
        if own and "classifier" in kinds:
            self.followers.append(picker)
        return picker

    def set_picker(self, usual: str = BUNDLED) -> gr.Dropdown:
        own = [(Path(self.data).resolve().name, self.data)] if self.data else []
        return gr.Dropdown(
            [*SETS, *own],
            value=self.data if self.starts_on_own_set else usual,
            label="Set, or its path" if self.usual.local else "Set",
            allow_custom_value=self.usual.local,
            interactive=True,
        )

    def serve(
        self,
        tab: gr.Tab,
        work: Callable[..., Work[Any]],
        queue: Queue,
        *,
        choice: type | None = None,
        shown_in: gr.HTML | None = None,
        uses_photo: bool = True,
        gpu_seconds: Callable[..., int] | None = None,
        on_saved: Callable[[Visit, Any], None] | None = None,
        **controls: Any,
    ) -> None:
        """While `tab` is open, shows `work(context, **values)` in the view of the work's name."""
        view = shown_in or component(work.__name__)
        binding = Binding(
            name=work.__name__,
            tab=tab.id,
            work=work,
            controls=controls,
            choice=choice,
            queue=queue,
            gpu_seconds=gpu_seconds,
            on_saved=on_saved,
            uses_photo=uses_photo,
            usual=self.usual,
            runs=self.runs,
        )
        self.bindings.append(binding)
        triggers = [self.blocks.load, tab.select, self.photo_changes.change]
        triggers += [trigger for control in controls.values() for trigger in changes_of(control)]
        # The listeners of one event run in turn, each when the one before has ended. A view would
        # so hear of a change minutes late, unless it follows a listener that does nothing.
        relay = gr.on(triggers, None, js="() => {}", **UNLISTED)
        wiring = {"inputs": self.visit, "inputs_kwargs": controls, "outputs": view}
        relay.then(binding.refresh, **wiring, **ALL_AT_ONCE, **UNLISTED)
        view.choose(binding.choose, **wiring, **ALL_AT_ONCE, **UNLISTED)
        view.rerun(binding.rerun, **wiring, **ALL_AT_ONCE, **UNLISTED)
        view.stop(binding.stop, self.visit, queue=False, **UNLISTED)
