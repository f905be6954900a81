"""What the tabs share: the photo, and the running of jobs behind views."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from vitdemo.data.places import BUNDLED
from vitdemo.errors import InputError
from vitdemo.jobs.shelf import NOTHING_GIVEN, ModelRef, choose, kind_of
from vitdemo.models import catalog
from vitdemo.models.given import Given
from vitdemo.tabs.visit import Turn, Visit
from vitdemo.tabs.widget import widget
from vitdemo.tabs.wire import encode

DEFAULT, OWN = "default", "your model"
MOST_UPLOAD_GB = 2
RUNS_AT_ONCE = 8  # for each view, over all visitors


@dataclass(frozen=True)
class Working:
    """A job's progress, with as much of its result as there is."""

    message: str
    done: float | None = None
    data: Any = None


@dataclass(frozen=True)
class Ask:
    """What a view's work is given besides the values of its controls."""

    photo: Image.Image
    choice: dict[str, Any]  # what the widget last sent
    visit: Visit
    notices: list[str] = field(default_factory=list)  # shown above the result


# Work yields `Working` as it goes, None where there is no news, and last of all its result.
Work = Generator[Any, None, None]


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
        self.blocks, self.device = blocks, device
        self.data, self.own = data, own  # what the operator gave at launch
        self.followers: list[gr.Dropdown] = []  # the pickers that turn to an audited model
        self.local = local  # only then may a visitor name a folder, or a model to download
        self.visit = gr.State(Visit())
        self.photo_changes = gr.State(0)
        self._starting = threading.Lock()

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
        if own and self.own and kind_of(self.own) in kinds:
            value = [OWN] if many else OWN
        picker = gr.Dropdown(
            [*choices, (OWN, OWN)],
            value=value,
            multiselect=many,
            allow_custom_value=self.local,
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
            value=self.data if self.data and self.own else BUNDLED,
            label="Set, or its path" if self.local else "Set",
            allow_custom_value=self.local,
            interactive=True,
        )

    def load(
        self, ask: Ask, name: str, kind: catalog.Kind, given: Given = NOTHING_GIVEN
    ) -> Generator[Working, None, ModelRef]:
        """Says what is loading, and returns the model's reference."""
        if name == OWN:
            if (ref := ask.visit.own or self.own) is None:
                raise InputError('Audit a model under "Your model" first, or start with --model.')
            ref = ref if given == NOTHING_GIVEN else replace(ref, given=given)
        else:
            default = name in (DEFAULT, "", None)
            title = f"the default {kind}" if default else name
            yield Working(f"Loading {title}. First use downloads it.")
            ref = choose(None if default else name.strip(), kind, self.device, given)
        ask.notices.extend(ref.notices)
        return ref

    def serve(
        self,
        tab: gr.Tab,
        name: str,
        work: Callable[..., Work],
        controls: Sequence[Any],
        *,
        view: gr.HTML | None = None,
        uses_photo: bool = True,
    ) -> None:
        """Shows `work(ask, *values of controls)` in the widget `name`, whenever `tab` is open."""
        view = view or widget(name)

        def run(event: gr.EventData, visit: Visit, *values: Any) -> Iterator[Any]:
            # The target may be a visitor's copy of a component. An untouched textbox gives None.
            by_view = isinstance(event.target, gr.HTML)
            pairs = zip(controls, values, strict=True)
            values = tuple(v or "" if isinstance(c, gr.Textbox) else v for c, v in pairs)
            with self._starting:
                turn = visit.turns[name]
                if isinstance(event.target, gr.Tab):
                    visit.tab = tab.id
                if by_view:
                    turn.choice = event._data if isinstance(event._data, dict) else turn.choice
                own = visit.own if OWN in values else None
                request = (visit.photo if uses_photo else None, own, turn.choice, values)
                needed = visit.tab == tab.id and (by_view or request != turn.request)
                if needed:
                    turn.request, turn.stopped = request, False
            if needed:
                ask = Ask(visit.image or visit.show(visit.photo), turn.choice, visit)
                yield from _messages(work(ask, *values), ask, turn, request)
            # Gradio repeats a generator's last value as it ends, maybe over a newer run's. After a
            # result there must be no skip: the client would patch it away before it is drawn.
            if not needed or turn.request is not request:
                yield gr.skip()

        def stop(visit: Visit) -> None:
            visit.turns[name].stopped = True

        triggers = [self.blocks.load, tab.select, self.photo_changes.change, view.input]
        for control in controls:
            typed = isinstance(control, gr.Textbox | gr.Number)
            triggers += [control.submit, control.blur] if typed else [control.change]
        gr.on(
            triggers,
            run,
            [self.visit, *controls],
            view,
            trigger_mode="multiple",
            concurrency_limit=RUNS_AT_ONCE,
            show_progress="hidden",
            api_visibility="private",
        )
        view.stop(stop, self.visit, queue=False, api_visibility="private")


def _messages(work: Work, ask: Ask, turn: Turn, request: tuple[Any, ...]) -> Iterator[Any]:
    """The widget's values. Each holds the run's whole result so far, so none can be missed."""
    data, status = None, {"status": "done"}
    try:
        with closing(work):
            for step in work:
                if turn.request is not request:
                    return
                if turn.stopped:
                    status = {"status": "stopped", "message": "Stopped."}
                    break
                if isinstance(step, Working):
                    data = data if step.data is None else encode(step.data)
                    progress = {"status": "working", "message": step.message, "done": step.done}
                    yield progress | {"data": data, "notices": list(ask.notices)}
                elif step is not None:
                    data = encode(step)
    except InputError as error:
        status = {"status": "error", "message": str(error)}
    except Exception as error:
        logging.getLogger(__name__).exception("A view failed")
        status = {
            "status": "error",
            "message": f"This failed: {type(error).__name__}. See the log.",
        }
    if turn.request is request:
        yield status | {"data": data, "notices": ask.notices}
