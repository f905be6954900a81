"""A widget and the work behind it: from a visitor's events to the messages that she is sent."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import gradio as gr

from vitdemo.app.serving.memory import key_of
from vitdemo.app.serving.runs import WAITING, Runs
from vitdemo.app.serving.visit import Turn, Visit
from vitdemo.app.serving.work import Ask, Message, Pace, Request, Work

SERVERS_OWN = ("kept", "holds")  # the parts of a message that no browser gets


@dataclass
class View:
    name: str
    tab: str
    work: Callable[..., Work]
    controls: Sequence[Any]
    pace: Pace
    gpu_seconds: Callable[..., int] | None  # from the controls' values; by default the pace's
    uses_photo: bool
    usual: Ask  # what a new visitor would ask with
    runs: Runs
    _starting: threading.Lock = field(default_factory=threading.Lock)

    def request(self, visit: Visit, values: Sequence[Any]) -> Request:
        pairs, turn = list(zip(self.controls, values, strict=True)), visit.turns[self.name]
        # An untouched textbox gives None.
        values = tuple(v or "" if isinstance(c, gr.Textbox) else v for c, v in pairs)
        uploaded = any(isinstance(c, gr.File) and v for c, v in pairs)
        ask = replace(
            self.usual,
            photo=visit.photo if self.uses_photo else self.usual.photo,
            own=visit.own or self.usual.own,
            choice=turn.choice,
            scratch=visit.scratch if uploaded else None,
            kept=turn.kept,
        )
        seconds = self.gpu_seconds(*values) if self.gpu_seconds else self.pace.gpu_seconds
        return Request(self.work, ask, values, self.pace, seconds)

    def run(self, event: gr.EventData, visit: Visit, *values: Any) -> Iterator[Any]:
        by_view = isinstance(event.target, gr.HTML)  # it may be a visitor's copy of the widget
        with self._starting:
            turn = visit.turns[self.name]
            if isinstance(event.target, gr.Tab):
                visit.tab = self.tab
            if by_view and isinstance(event._data, dict):
                turn.choice = event._data
            request = self.request(visit, values)
            key = key_of(request)
            needed = visit.tab == self.tab and (by_view or key != turn.key)
            if needed:
                turn.key, turn.number, turn.stopped = key, turn.number + 1, False
            number = turn.number
        if needed:
            yield from self._sent(request, turn, number)
        # Gradio repeats a generator's last value as it ends, maybe over a newer run's. After a
        # result there must be no skip: the client would patch it away before it is drawn.
        if not needed or turn.number != number:
            yield gr.skip()

    def stop(self, visit: Visit) -> None:
        visit.turns[self.name].stopped = True

    def _sent(self, request: Request, turn: Turn, number: int) -> Iterator[Message]:
        last = WAITING
        with closing(self.runs.follow(request)) as news:
            for message in news:
                if turn.number != number:
                    return
                if turn.stopped:
                    break
                if message:
                    turn.kept = message.get("kept", turn.kept)
                    last = {key: part for key, part in message.items() if key not in SERVERS_OWN}
                    yield last
        if last["status"] == "working":
            yield last | {"status": "stopped", "message": "Stopped."}
