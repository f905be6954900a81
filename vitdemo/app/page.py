"""What the tabs share: their pickers, and the wiring of views."""

import time
from collections.abc import Callable
from typing import Any

import gradio as gr

from vitdemo.api.models import ModelRef
from vitdemo.app.component import component
from vitdemo.app.pickers import Pickers
from vitdemo.app.serving.binding import Binding
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Work
from vitdemo.app.serving.runs import Runs
from vitdemo.app.serving.visit import Visit, open_photo
from vitdemo.app.wiring import ALL_AT_ONCE, UNLISTED, changes_of, relayed

MAX_UPLOAD_GB = 2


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
        self.usual = Context(open_photo(), device, local, own, operators_set=data)
        self.runs = Runs()
        self.bindings: list[Binding] = []
        self.presets: dict[gr.Dropdown, Any] = {}  # what a button sets a picker to
        self.first_choices: dict[str, Any] = {}  # what a view asks for unprompted, by its name
        self.readers: dict[Any, Callable[[Visit, Any], Any]] = {}  # see `Binding`
        self.visit = gr.State(Visit())
        self.photo_changes = gr.State(0)
        self._wakings: dict[str, gr.Number] = {}  # by tab; see `wake_open_tab`
        self.pickers = Pickers(self.usual, self.visit)
        self.model_picker, self.set_picker = self.pickers.of_models, self.pickers.of_sets
        self.starts_on_own_set = self.pickers.starts_on_own_set

    def serve(
        self,
        tab: gr.Tab,
        work: Callable[..., Work[Any]],
        queue: Queue,
        *,
        choice: type | None = None,
        example: object = None,
        shown_in: gr.HTML | None = None,
        uses_photo: bool = True,
        goes_on: bool = False,
        trains: bool = False,
        gpu_seconds: Callable[..., int] | None = None,
        **controls: Any,
    ) -> None:
        """While `tab` is open, shows `work(context, **values)` in the view of the work's name.

        `Binding` explains the keywords.
        """
        view = shown_in or component(work.__name__)
        binding = Binding(
            name=work.__name__,
            tab=tab.id,
            work=work,
            controls=controls,
            readers=self.readers,
            choice=choice,
            example=example,
            queue=queue,
            gpu_seconds=gpu_seconds,
            uses_photo=uses_photo,
            goes_on=goes_on,
            trains=trains,
            usual=self.usual,
            runs=self.runs,
        )
        self.bindings.append(binding)
        self.pickers.work_together(controls.values())
        if tab.id not in self._wakings:
            # Not a `gr.State`: the browser hears of a change in that even if it was skipped.
            self._wakings[tab.id] = gr.Number(0, visible=False, container=False)
        triggers = [tab.select, self._wakings[tab.id].change]
        triggers += [trigger for control in controls.values() for trigger in changes_of(control)]
        wiring = {"inputs": self.visit, "inputs_kwargs": controls, "outputs": view}
        relayed(triggers).then(binding.refresh, **wiring, **ALL_AT_ONCE, **UNLISTED)
        view.choose(binding.choose, **wiring, **ALL_AT_ONCE, **UNLISTED)
        view.rerun(binding.rerun, **wiring, **ALL_AT_ONCE, **UNLISTED)
        view.stop(binding.stop, self.visit, queue=False, **UNLISTED)

    def wake_open_tab(self) -> None:
        """Once every tab is built. Only the open tab's views hear of a new visitor or a new photo.

        Each listener costs the browser a request. The other tabs catch up when they are opened.
        """

        def wake(visit: Visit) -> dict[gr.Number, float]:
            return {self._wakings[visit.tab]: time.monotonic()}

        triggers = [self.blocks.load, self.photo_changes.change]
        wakings = list(self._wakings.values())
        relayed(triggers).then(wake, self.visit, wakings, **ALL_AT_ONCE, **UNLISTED)
