"""Running work for many visitors: once for all who ask, and only while someone is waiting."""

import threading
import time
from collections.abc import Generator
from contextlib import closing
from contextvars import copy_context
from itertools import count

import gradio as gr

from vitdemo.app.serving import apple
from vitdemo.app.serving.queues import Job, Scheduler
from vitdemo.app.serving.replies import Reply, explained
from vitdemo.app.serving.store import Store, key_of
from vitdemo.app.serving.uploads import Uploads
from vitdemo.app.serving.worker import Request, replies
from vitdemo.views.wire import Update

WAITING = Reply(Update("working", text="Waiting for earlier work to end"))
BUSY = Reply(Update("error", text="The server is busy. Try again in a minute."))
POLL_SECONDS, POLLS_TO_A_REMINDER = 0.1, 10


class _Run:
    job: Job

    def __init__(self) -> None:
        self.reply, self.watchers = WAITING, 0
        self._changed = threading.Condition()

    def publish(self, reply: Reply) -> None:
        with self._changed:
            self.reply = reply
            self._changed.notify_all()

    def reply_after(self, last: Reply) -> Reply | None:
        with self._changed:
            changed = self._changed.wait_for(lambda: self.reply is not last, POLL_SECONDS)
            return self.reply if changed else None


class Runs:
    def __init__(self) -> None:
        self._scheduler, self._store, self._uploads = Scheduler(), Store(), Uploads()
        self._running: dict[str, _Run] = {}
        self._is_stopped = False
        self._lock = threading.Lock()

    def follow(self, request: Request) -> Generator[Reply | None, None, None]:
        """The newest reply whenever there is one and each second, and None in between."""
        key = key_of(request)
        if reply := self._store.get(key, request):
            yield reply
            return
        if scratch := request.context.scratch:
            self._uploads.watch(request.context.uploads, scratch)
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

    def stop(self) -> None:
        """Ends all work after its present step, and takes no more, so that Python can exit."""
        with self._lock:
            self._is_stopped = True
            for run in self._running.values():
                self._scheduler.cancel(run.job)

    def forget_old_uploads(self) -> None:
        self._uploads.sweep()
        self._store.expire()

    def _place_of(self, run: _Run) -> Reply:
        place = self._scheduler.place_of(run.job)
        suffix = f": number {place} in the queue" if place else ""
        return Reply(Update("working", text=WAITING.update.text + suffix))

    def _join(self, key: str, request: Request) -> _Run | None:
        with self._lock:
            if self._is_stopped:
                return None
            if key not in self._running:
                # ZeroGPU reads from the context variables whose quota the work counts against.
                run, variables = _Run(), copy_context()
                run.job = Job(request.queue, lambda: variables.run(self._work, key, request, run))
                if not self._scheduler.submit(run.job):
                    return None
                self._running[key] = run
            self._running[key].watchers += 1
            return self._running[key]

    def _leave(self, key: str, run: _Run) -> None:
        with self._lock:
            run.watchers -= 1
            if not run.watchers:
                del self._running[key]
                self._scheduler.cancel(run.job)

    def _work(self, key: str, request: Request, run: _Run) -> None:
        try:
            with closing(replies(request)) as steps:
                self._scheduler.step_aside(run.job, 0)
                while run.job.is_wanted and not run.reply.is_last:
                    with apple.turn_on(request.context.device):
                        started = time.monotonic()
                        reply = next(steps)
                    if reply:
                        self._store.put(key, request, reply)
                        run.publish(reply)
                    if not run.reply.is_last:
                        self._scheduler.step_aside(run.job, time.monotonic() - started)
                if run.reply.is_last:
                    next(steps, None)  # ZeroGPU keeps only a worker whose call ran to its end
        except gr.Error as error:  # ZeroGPU's own, such as a spent quota
            run.publish(run.reply.failed(str(error.message)))
        except Exception as error:
            run.publish(run.reply.failed(explained(error)))
