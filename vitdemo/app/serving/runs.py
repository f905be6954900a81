"""Running work for many visitors: once for all who ask, and only while someone is waiting."""

import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from itertools import count

import gradio as gr

from vitdemo.app.serving.memory import Memory, key_of
from vitdemo.app.serving.work import Message, Pace, Request, failure, messages

WAITING: Message = {"status": "working", "message": "Waiting for earlier work to end"}
POLL_SECONDS, POLLS_TO_A_REMINDER = 0.1, 10


class _Run:
    def __init__(self) -> None:
        self.message, self.watchers = WAITING, 0
        self.changed = threading.Condition()

    def say(self, message: Message) -> None:
        with self.changed:
            self.message = message
            self.changed.notify_all()

    def news(self, seen: Message) -> Message | None:
        with self.changed:
            changed = self.changed.wait_for(lambda: self.message is not seen, POLL_SECONDS)
            return self.message if changed else None


class Runs:
    def __init__(self) -> None:
        self._lanes = {pace: ThreadPoolExecutor(pace.at_once) for pace in Pace}
        self._running: dict[str, _Run] = {}
        self._memory, self._lock = Memory(), threading.Lock()

    def follow(self, request: Request) -> Generator[Message | None, None, None]:
        """The newest message whenever there is one and each second, and None in between."""
        key = key_of(request)
        if message := self._memory.recall(key):
            yield message
            return
        run, seen = self._join(key, request), WAITING
        try:
            for poll in count(1):
                if message := run.news(seen):
                    seen = message
                elif poll % POLLS_TO_A_REMINDER == 0:
                    message = seen  # only between messages can Gradio cancel, or see a visitor go
                yield message
                if seen["status"] != "working":
                    return
        finally:
            self._leave(key, run)

    def _join(self, key: str, request: Request) -> _Run:
        with self._lock:
            if key not in self._running:
                self._running[key] = run = _Run()
                # ZeroGPU reads from the context whose quota the work counts against.
                self._lanes[request.pace].submit(copy_context().run, self._work, key, request, run)
            self._running[key].watchers += 1
            return self._running[key]

    def _leave(self, key: str, run: _Run) -> None:
        with self._lock:
            run.watchers -= 1
            if not run.watchers:
                del self._running[key]

    def _work(self, key: str, request: Request, run: _Run) -> None:
        def wanted() -> bool:
            with self._lock:
                # The main thread ends on Ctrl-C, and then waits for the lanes.
                return run.watchers > 0 and threading.main_thread().is_alive()

        try:
            with closing(messages(request)) as steps:
                for message in steps if wanted() else ():
                    if message:
                        self._memory.store(key, request, message)
                        run.say(message)
                    if not wanted():
                        break
        except gr.Error as error:  # ZeroGPU's own, such as a spent quota
            run.say(run.message | {"status": "error", "message": str(error.message)})
        except Exception as error:
            run.say(run.message | failure(error))
