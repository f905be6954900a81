"""A view bound to its controls and its work: from a visitor's events to her updates."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import gradio as gr

from vitdemo.app.component import as_value, choice_in
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Work
from vitdemo.app.serving.runs import WAITING, Runs
from vitdemo.app.serving.store import key_of
from vitdemo.app.serving.visit import Visit
from vitdemo.app.serving.worker import Queue, Request


@dataclass(kw_only=True)
class Binding:
    name: str
    tab: str
    work: Callable[..., Work[Any]]
    controls: dict[str, Any]  # by the keyword under which the work gets each one's value
    choice: type | None  # the dataclass of what the view sends, which the work gets as `choice`
    queue: Queue
    gpu_seconds: Callable[..., int] | None  # from the controls' values; by default the queue's
    on_saved: Callable[[Visit, Any], None] | None  # told of what the work saves for a visitor
    uses_photo: bool
    usual: Context  # a new visitor's
    runs: Runs
    _starting: threading.Lock = field(default_factory=threading.Lock)

    def request(self, visit: Visit, values: dict[str, Any]) -> Request:
        state, arguments, uploaded = visit.views[self.name], dict(values), False
        for name, control in self.controls.items():
            if isinstance(control, gr.Textbox):
                arguments[name] = values[name] or ""  # an untouched one gives None
            uploaded |= isinstance(control, gr.File) and bool(values[name])
        context = replace(
            self.usual,
            photo=visit.photo if self.uses_photo else self.usual.photo,
            own=visit.own or self.usual.own,
            scratch=visit.scratch if uploaded else None,
            saved=state.saved,
        )
        seconds = self.gpu_seconds(**arguments) if self.gpu_seconds else self.queue.gpu_seconds
        if self.choice:
            arguments["choice"] = state.choice or self.choice()
        return Request(self.work, context, arguments, self.queue, seconds)

    def refresh(self, event: gr.EventData, visit: Visit, **values: Any) -> Iterator[Any]:
        """The page loaded, or the tab, the photo or a control changed."""
        if isinstance(event.target, gr.Tab):
            visit.tab = self.tab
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
            is_latest, state.arrived = arrived >= state.arrived, max(arrived, state.arrived)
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
                if state.stopped:
                    break
                if reply:
                    last, state.validity = reply, reply.validity
                    state.saved = state.saved if reply.saved is None else reply.saved
                    if self.on_saved and reply.saved is not None:
                        self.on_saved(visit, reply.saved)
                    yield as_value(reply.update)
        if not last.is_last:
            yield as_value(replace(last.update, status="stopped", text="Stopped."))
