"""A view bound to its controls and its work: from a visitor's events to her updates."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gradio as gr

from vitdemo.app.component import as_value, choice_in
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Reply, Work
from vitdemo.app.serving.runs import WAITING, Runs
from vitdemo.app.serving.store import key_of
from vitdemo.app.serving.trust import is_from_this_machine
from vitdemo.app.serving.visit import Visit
from vitdemo.app.serving.worker import Request
from vitdemo.app.wiring import takes_words


@dataclass(kw_only=True)
class Binding:
    name: str
    tab: str
    work: Callable[..., Work[Any]]
    controls: dict[str, Any]  # by the keyword under which the work gets each one's value
    readers: dict[Any, Callable[[Visit, Any], Any]]  # for a control whose value stands for another
    choice: type | None  # the dataclass of what the view sends, which the work gets as `choice`
    example: object = None  # of a view that waits to be asked: the choice that a static site shows
    queue: Queue
    gpu_seconds: Callable[..., int] | None  # from the work's arguments; at most the queue's
    uses_photo: bool
    goes_on: bool  # after the visitor has left the tab
    trains: bool  # then only the view's own button starts it, and its result outlasts any change
    usual: Context  # a new visitor's
    runs: Runs
    _starting: threading.Lock = field(default_factory=threading.Lock)

    def request(self, visit: Visit, values: dict[str, Any]) -> Request:
        state = visit.views[self.name]
        arguments = {name: self._argument(visit, name, value) for name, value in values.items()}
        context = replace(self._context(visit, values), saved=state.saved)
        if self.choice:
            arguments["choice"] = state.choice or self.choice()
        seconds = self.gpu_seconds(**arguments) if self.gpu_seconds else self.queue.gpu_seconds
        return Request(self.work, context, arguments, self.queue, seconds)

    def _argument(self, visit: Visit, name: str, value: Any) -> Any:
        control = self.controls[name]
        if control in self.readers:
            return self.readers[control](visit, value)
        if takes_words(control) and value is None:  # untouched
            return ""
        return value

    def _context(self, visit: Visit, values: dict[str, Any]) -> Context:
        """It holds only what these values use, so that visitors who differ in the rest share."""
        unlisted = unlisted_values(self.controls, values)
        models = {value: visit.models[value].ref for value in unlisted if value in visit.models}
        sets = {value: visit.sets[value] for value in unlisted if value in visit.sets}
        files = [values[name] for name, each in self.controls.items() if isinstance(each, gr.File)]
        uploads = [Path(file) for file in files if file]
        uploads += sets.values()
        uploads += [Path(ref.name) for ref in models.values() if Path(ref.name).is_file()]
        is_training = self.trains and visit.views[self.name].choice is not None
        return replace(
            self.usual,
            photo=visit.photo if self.uses_photo else self.usual.photo,
            local=self.usual.local and bool(unlisted or uploads) and is_from_this_machine(),
            her_models=models,
            her_sets=sets,
            uploads=tuple(uploads),
            scratch=visit.scratch if uploads or models or is_training else None,
        )

    def refresh(self, event: gr.EventData, visit: Visit, **values: Any) -> Iterator[Any]:
        """The page loaded, or the tab, the photo or a control changed."""
        if isinstance(event.target, gr.Tab):
            visit.tab = self.tab
        if self.trains and visit.views[self.name].choice is not None:
            yield gr.skip()
        else:
            yield from self._run(visit, values, forced=False)

    def choose(self, event: gr.EventData, visit: Visit, **values: Any) -> Iterator[Any]:
        if self.choice:
            visit.views[self.name].choice = choice_in(event, self.choice)
        yield from self._run(visit, values, forced=True)

    def rerun(self, visit: Visit, **values: Any) -> Iterator[Any]:
        yield from self._run(visit, values, forced=True)

    def stop(self, visit: Visit) -> None:
        visit.views[self.name].stopped = True

    def _run(self, visit: Visit, values: dict[str, Any], *, forced: bool) -> Iterator[Any]:
        arrived = time.monotonic()  # a lock does not keep the order of those who wait for it
        with self._starting:
            state, request = visit.views[self.name], self.request(visit, values)
            is_latest = arrived >= state.arrived
            state.arrived = max(arrived, state.arrived)
            key = key_of(request)
            outdated = key != state.key or (state.validity and not state.validity.holds())
            needed = visit.tab == self.tab and (forced or (outdated and is_latest))
            if needed:
                state.key, state.validity, state.stopped = key, None, False
                state.number += 1
            number = state.number
        if needed:
            yield from self._updates(request, visit, number)
        # Gradio repeats a generator's last value as it ends, maybe over a newer run's. After a
        # result there must be no skip: the client would patch it away before it is drawn.
        if not needed or state.number != number:
            yield gr.skip()

    def _updates(self, request: Request, visit: Visit, number: int) -> Iterator[Any]:
        last, state = WAITING, visit.views[self.name]
        with closing(self.runs.follow(request)) as replies:
            for reply in replies:
                if state.number != number:
                    return
                if state.stopped or self._is_abandoned(visit, number):
                    break
                if reply:
                    last = reply
                    self._remember(visit, reply)
                    yield as_value(reply.update)
        if not last.is_last:
            yield as_value(replace(last.update, status="stopped", text="Stopped."))

    def _is_abandoned(self, visit: Visit, number: int) -> bool:
        """If so, the work starts again when the visitor comes back to the tab."""
        if self.goes_on or self.trains or visit.tab == self.tab:
            return False
        with self._starting:
            state = visit.views[self.name]
            is_abandoned = visit.tab != self.tab and state.number == number
            if is_abandoned:
                state.key = None
            return is_abandoned

    def _remember(self, visit: Visit, reply: Reply) -> None:
        state = visit.views[self.name]
        state.validity = reply.validity
        visit.typed_models |= reply.typed_models
        visit.models |= reply.new_models
        if reply.saved is not None:
            state.saved = reply.saved


def unlisted_values(controls: dict[str, Any], values: dict[str, Any]) -> list[str]:
    """What the pickers hold that a new visitor's do not list: her own things, and typed names."""
    found = []
    for name, control in controls.items():
        if isinstance(control, gr.Dropdown) and not takes_words(control):
            picked = values[name] if control.multiselect else [values[name]]
            listed = [value for _, value in control.choices]
            found += [value for value in picked or () if value and value not in listed]
    return found
