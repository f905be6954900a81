"""Running work for many visitors: once for all who ask, and only while someone is waiting."""

import os
import sys
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from contextvars import copy_context
from itertools import count

import gradio as gr

from vitdemo.app.serving.replies import Reply, explained
from vitdemo.app.serving.store import Store, key_of
from vitdemo.app.serving.worker import Queue, Request, replies
from vitdemo.models.hardware import is_apples_gpu
from vitdemo.views.wire import Update

WAITING = Reply(Update("working", text="Waiting for earlier work to end"))
BUSY = Reply(Update("error", text="The server is busy. Try again in a minute."))
MAX_WAITING = 128  # in one queue: a large class may all ask at once
_ONE_GPU = threading.Lock()
POLL_SECONDS, POLLS_TO_A_REMINDER = 0.1, 10


def _give_way() -> None:
    """Models would otherwise take the cores from the threads that answer visitors."""
    if sys.platform == "linux":  # elsewhere it would lower the whole process
        os.nice(10)


def _in_turn(steps: Iterator[Reply | None], device: str | None) -> Iterator[Reply | None]:
    """Apple's GPU crashes when two threads use it, so there the runs take a step each in turn."""
    turn = _ONE_GPU if is_apples_gpu(device) else nullcontext()
    while True:
        with turn:
            try:
                step = next(steps)
            except StopIteration:
                return
        yield step


class _Run:
    def __init__(self, queue: Queue) -> None:
        self.queue, self.reply, self.watchers, self.started = queue, WAITING, 0, False
        self.changed = threading.Condition()

    def publish(self, reply: Reply) -> None:
        with self.changed:
            self.reply = reply
            self.changed.notify_all()

    def reply_after(self, last: Reply) -> Reply | None:
        with self.changed:
            changed = self.changed.wait_for(lambda: self.reply is not last, POLL_SECONDS)
            return self.reply if changed else None


class Runs:
    def __init__(self) -> None:
        self._threads = {
            queue: ThreadPoolExecutor(queue.at_once, initializer=_give_way) for queue in Queue
        }
        self._running: dict[str, _Run] = {}
        self._store, self._lock = Store(), threading.Lock()

    def follow(self, request: Request) -> Generator[Reply | None, None, None]:
        """The newest reply whenever there is one and each second, and None in between."""
        key = key_of(request)
        if reply := self._store.get(key):
            yield reply
            return
        run, last = self._join(key, request), WAITING
        if run is None:
            yield BUSY
            return
        try:
            for poll in count(1):
                if reply := run.reply_after(last):
                    last = reply
                elif poll % POLLS_TO_A_REMINDER == 0:
                    # Only between replies can Gradio cancel, or see a visitor go.
                    reply = self._place_of(run) if last is WAITING else last
                yield reply
                if last.is_last:
                    return
        finally:
            self._leave(key, run)

    def _waiting(self, queue: Queue) -> list[_Run]:
        return [run for run in self._running.values() if run.queue is queue and not run.started]

    def _place_of(self, run: _Run) -> Reply:
        with self._lock:
            waiting = self._waiting(run.queue)
        place = f": number {waiting.index(run) + 1} in the queue" if run in waiting else ""
        return Reply(Update("working", text=WAITING.update.text + place))

    def _join(self, key: str, request: Request) -> _Run | None:
        with self._lock:
            if key not in self._running:
                if len(self._waiting(request.queue)) >= MAX_WAITING:
                    return None
                self._running[key] = run = _Run(request.queue)
                # ZeroGPU reads from the context variables whose quota the work counts against.
                threads = self._threads[request.queue]
                threads.submit(copy_context().run, self._work, key, request, run)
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
                # The main thread ends on Ctrl-C, and then waits for the queues' threads.
                return run.watchers > 0 and threading.main_thread().is_alive()

        run.started = True
        try:
            with closing(replies(request)) as steps:
                for reply in _in_turn(steps, request.context.device) if wanted() else ():
                    if reply:
                        self._store.put(key, request, reply)
                        run.publish(reply)
                    if not wanted():
                        break
        except gr.Error as error:  # ZeroGPU's own, such as a spent quota
            run.publish(run.reply.failed(str(error.message)))
        except Exception as error:
            run.publish(run.reply.failed(explained(error)))
