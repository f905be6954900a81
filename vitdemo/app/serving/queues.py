"""Which work runs now. Quick work goes first, and long work steps aside."""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum

MAX_WAITING = 128  # in one queue: a large class may all ask at once
LONG_SECONDS = 15  # work on a set moves to the background after this


class Queue(Enum):
    """Work waits for a slot only behind work in its own queue.

    Each queue has its number of slots, and the seconds that its work asks of ZeroGPU. A tab's views
    together ask for 40 s at most. ZeroGPU books 1.5 times that: half of an anonymous visitor's day.
    """

    BATCHED = 16, 4  # one pass through a model, which its photos share
    QUICK = 2, 4  # a pass or two through a model
    PHOTO = 3, 10  # many passes, on one photo
    SET = 2, 20
    WHOLE_TAB = 2, 40  # an audit or a training, with no other work beside it in its tab
    BACKGROUND = 16, 20  # long work, which takes its steps in turn

    def __init__(self, slots: int, gpu_seconds: int) -> None:
        self.slots, self.gpu_seconds = slots, gpu_seconds


QUICK_QUEUES = (Queue.BATCHED, Queue.QUICK)
SET_QUEUES = (Queue.SET, Queue.WHOLE_TAB)
# Between its steps, work pauses while these queues are in use. So that it never starves, a pause
# lasts at most so many times as long as the step before it.
GIVES_WAY: dict[Queue, tuple[tuple[Queue, ...], int]] = {
    Queue.PHOTO: (QUICK_QUEUES, 1),
    Queue.SET: (QUICK_QUEUES, 3),
    Queue.WHOLE_TAB: (QUICK_QUEUES, 3),
    Queue.BACKGROUND: ((*QUICK_QUEUES, Queue.PHOTO, *SET_QUEUES), 10),
}


@dataclass(eq=False)
class Job:
    queue: Queue
    work: Callable[[], None]
    started: float | None = None
    is_wanted: bool = True


class Scheduler:
    def __init__(self) -> None:
        self._waiting: dict[Queue, list[Job]] = {queue: [] for queue in Queue}
        self._running: dict[Queue, list[Job]] = {queue: [] for queue in Queue}
        self._changed = threading.Condition()
        quick_slots = sum(queue.slots for queue in QUICK_QUEUES)
        other_slots = sum(queue.slots for queue in Queue) - quick_slots
        self._quick_threads = ThreadPoolExecutor(quick_slots, initializer=_lower, initargs=(3,))
        self._other_threads = ThreadPoolExecutor(other_slots, initializer=_lower, initargs=(10,))

    def submit(self, job: Job) -> bool:
        """False if its queue is full."""
        with self._changed:
            if len(self._waiting[job.queue]) >= MAX_WAITING:
                return False
            self._waiting[job.queue].append(job)
            self._fill_slots()
            return True

    def cancel(self, job: Job) -> None:
        """A job that waits never starts. One that runs has to look at `is_wanted`."""
        with self._changed:
            job.is_wanted = False
            if job in self._waiting[job.queue]:
                self._waiting[job.queue].remove(job)
            self._changed.notify_all()

    def place_of(self, job: Job) -> int | None:
        """In its queue, from 1. None once it has started."""
        with self._changed:
            waiting = self._waiting[job.queue]
            return waiting.index(job) + 1 if job in waiting else None

    def step_aside(self, job: Job, step_seconds: float) -> None:
        """A job calls this before each step, with the time that its last step took."""
        if job.queue not in GIVES_WAY:
            return
        with self._changed:
            background = self._running[Queue.BACKGROUND]
            if self._is_long(job) and len(background) < Queue.BACKGROUND.slots:
                self._running[job.queue].remove(job)
                job.queue = Queue.BACKGROUND
                background.append(job)
                self._fill_slots()

            ahead, patience = GIVES_WAY[job.queue]
            self._changed.wait_for(
                lambda: not job.is_wanted or not any(self._running[queue] for queue in ahead),
                timeout=patience * step_seconds,
            )
            if job.queue is Queue.BACKGROUND:
                background.remove(job)
                background.append(job)
                self._changed.notify_all()
                self._changed.wait_for(lambda: not job.is_wanted or background[0] is job)

    def _is_long(self, job: Job) -> bool:
        assert job.started is not None
        return job.queue in SET_QUEUES and time.monotonic() - job.started > LONG_SECONDS

    def _fill_slots(self) -> None:
        for queue, waiting in self._waiting.items():
            threads = self._quick_threads if queue in QUICK_QUEUES else self._other_threads
            while waiting and len(self._running[queue]) < queue.slots:
                job = waiting.pop(0)
                job.started = time.monotonic()
                self._running[queue].append(job)
                threads.submit(self._run, job)
        self._changed.notify_all()

    def _run(self, job: Job) -> None:
        try:
            job.work()
        finally:
            with self._changed:
                self._running[job.queue].remove(job)
                self._fill_slots()


def _lower(niceness: int) -> None:
    """Models would otherwise take the cores from the threads that answer visitors."""
    if sys.platform == "linux":  # elsewhere it would lower the whole process
        os.nice(niceness)
