import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

import pytest

from tests import tiny
from vitdemo.api import cache
from vitdemo.app.serving import queues
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress
from vitdemo.app.serving.runs import Runs
from vitdemo.app.serving.visit import open_photo
from vitdemo.app.serving.worker import Request
from vitdemo.data.samples import CIFAR10
from vitdemo.errors import InputError
from vitdemo.models.catalog import CATALOG
from vitdemo.progress import finish


class Probe:
    """Work that goes on until it is let go, and notes its starts and ends."""

    def __init__(self):
        self.started, self.ended, self.let_go = [], SimpleQueue(), threading.Event()

    def work(self, context, value):
        self.started.append(value)
        try:
            while value.startswith("slow") and not self.let_go.wait(0.01):
                yield Progress("going")
            if value == "silent":
                yield Progress("one long step")
                self.let_go.wait()
            if value == "bad":
                raise InputError("No.")
            if value in CATALOG:
                yield from context.reference(value, "classifier")
            if value == "folder":
                context.open_set(str(CIFAR10))
            yield value
        finally:
            self.ended.put(value)

    def request(self, value, queue=Queue.QUICK, photo=None):
        context = Context(photo or open_photo(), local=True)
        return Request(self.work, context, {"value": value}, queue, 1)


@pytest.fixture
def probe():
    yield (probe := Probe())
    probe.let_go.set()


def begun(news):
    assert next(filter(None, news)).update.status == "working"
    return news


def test_work_asked_for_twice_is_done_once_and_outlives_the_first_to_leave(probe):
    runs = Runs()
    first, second = (begun(runs.follow(probe.request("slow"))) for _ in range(2))
    first.close()
    probe.let_go.set()
    assert finish(second).update.message == "slow"
    assert finish(Runs().follow(probe.request("slow"))).update.cached
    assert probe.started == ["slow"]


def test_work_stops_when_its_last_visitor_leaves_and_is_not_remembered(probe):
    runs = Runs()
    begun(runs.follow(probe.request("slow"))).close()
    assert probe.ended.get(timeout=30) == "slow"
    probe.let_go.set()
    assert not finish(runs.follow(probe.request("slow"))).update.cached


def test_stopping_the_app_ends_watched_work_and_starts_no_other(probe):
    runs = Runs()
    watched = [begun(runs.follow(probe.request(f"slow {n}", Queue.SET))) for n in range(3)]
    for running in watched[:2]:
        next(reply for reply in running if reply and reply.update.text == "going")
    runs.stop()
    assert {probe.ended.get(timeout=30) for _ in range(2)} == {"slow 0", "slow 1"}
    assert finish(runs.follow(probe.request("late"))).update.status == "error"
    assert sorted(probe.started) == ["slow 0", "slow 1"]
    for each in watched:
        each.close()


def test_a_long_step_repeats_its_message_so_that_gradio_can_cancel(probe):
    news = Runs().follow(probe.request("silent"))
    messages = [next(filter(None, news)).update.text for _ in range(3)]
    assert messages[1:] == ["one long step"] * 2


def test_a_quick_view_passes_the_sweeps_and_a_sweep_that_was_left_waiting_never_starts(probe):
    runs = Runs()
    sweeps = [begun(runs.follow(probe.request(f"slow {n}", Queue.SET))) for n in range(2)]
    waiting = runs.follow(probe.request("slow 2", Queue.SET))
    assert next(filter(None, waiting)).update.text.endswith("number 1 in the queue")
    assert finish(runs.follow(probe.request("quick"))).update.message == "quick"
    waiting.close()
    probe.let_go.set()
    assert [finish(sweep).update.message for sweep in sweeps] == ["slow 0", "slow 1"]
    assert finish(runs.follow(probe.request("last", Queue.SET))).update.message == "last"
    assert "slow 2" not in probe.started


def test_a_full_queue_says_at_once_that_it_is_busy(probe, monkeypatch):
    monkeypatch.setattr(queues, "MAX_WAITING", 1)
    runs = Runs()
    held = [begun(runs.follow(probe.request(f"slow {n}"))) for n in range(3)]
    (refusal,) = runs.follow(probe.request("one more"))
    assert refusal.update.text.startswith("The server is busy")
    probe.let_go.set()
    assert [finish(each).update.message for each in held] == ["slow 0", "slow 1", "slow 2"]


def test_on_apples_gpu_no_two_runs_compute_at_once():
    inside, runs = [], Runs()

    def work(context, name):
        for _ in range(20):
            inside.append(name)
            time.sleep(0.002)
            assert inside.pop() == name and not inside
            yield None

    context = Context(open_photo(), "mps")
    requests = (Request(work, replace(context), {"name": n}, Queue.PHOTO, 1) for n in "abc")
    with ThreadPoolExecutor(3) as pool:
        ends = pool.map(lambda request: finish(runs.follow(request)).update.status, requests)
    assert list(ends) == ["done"] * 3


@pytest.mark.parametrize("value", ["bad", "folder"])
def test_an_error_or_a_result_from_files_that_may_change_is_not_remembered(probe, value):
    runs = Runs()
    assert not any(finish(runs.follow(probe.request(value))).update.cached for _ in range(2))
    assert probe.started == [value, value]


def test_a_visitors_photo_has_its_own_result_which_never_reaches_the_disk(probe, tmp_path):
    runs = Runs()
    for seed in (0, 1, 1):
        tiny.noise(seed).save(tmp_path / "mine.png")
        finish(runs.follow(probe.request("quick", photo=open_photo(tmp_path / "mine.png"))))
    assert len(probe.started) == 2
    with cache._opened() as stored:
        assert len(stored) == 0


@pytest.mark.parametrize("changed", ["tomato-vit", "dinov2-s"])
def test_a_result_is_forgotten_when_its_model_or_the_base_changes(probe, tiny_catalog, changed):
    def cached():
        return finish(Runs().follow(probe.request("tomato-vit"))).update.cached

    assert (cached(), cached()) == (False, True)
    Path(CATALOG[changed].source, "config.json").touch()
    assert not cached()
