"""What keeps a full classroom quick: the order of work, batches, and bounded decoding."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest
import torch
from PIL import Image

from tests import tiny
from tests.app.updates import update_of, usual_values
from vitdemo import load
from vitdemo.app.launch import build
from vitdemo.app.serving import apple, batching, decoding, queues
from vitdemo.app.serving.queues import Job, Queue, Scheduler
from vitdemo.app.serving.replies import Progress
from vitdemo.app.serving.visit import Visit

PATIENCE = 30  # seconds, of which a passing test uses none


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.005)


class Jobs:
    def __init__(self):
        self.scheduler, self.steps, self.let_go = Scheduler(), [], threading.Event()

    def held(self, queue):
        """Takes one step, which lasts until it is let go."""
        self.scheduler.submit(job := Job(queue, self.let_go.wait))
        return job

    def endless(self, name, queue, step_seconds=0):
        def work():
            while job.is_wanted:
                self.scheduler.step_aside(job, step_seconds)
                self.steps.append(name)
                time.sleep(0.001)

        self.scheduler.submit(job := Job(queue, work))
        return job


@pytest.fixture
def jobs():
    yield (jobs := Jobs())
    jobs.let_go.set()
    for running in jobs.scheduler._running.values():
        for job in list(running):
            jobs.scheduler.cancel(job)


def test_a_sweep_pauses_while_quick_work_runs(jobs):
    jobs.held(Queue.BATCHED)
    jobs.endless("sweep", Queue.SET, step_seconds=PATIENCE)
    time.sleep(0.1)
    assert jobs.steps == []
    jobs.let_go.set()
    wait_until(lambda: jobs.steps)


def test_endless_quick_work_does_not_starve_a_sweep(jobs):
    jobs.held(Queue.QUICK)
    jobs.endless("sweep", Queue.SET, step_seconds=0.001)
    wait_until(lambda: len(jobs.steps) > 3)


def test_long_sweeps_give_up_their_slots_and_take_turns(jobs, monkeypatch):
    monkeypatch.setattr(queues, "LONG_SECONDS", 0)
    names = "abcd"
    assert len(names) > Queue.SET.slots
    sweeps = [jobs.endless(name, Queue.SET) for name in names]
    wait_until(lambda: all(jobs.steps.count(name) > 3 for name in names))
    assert {sweep.queue for sweep in sweeps} == {Queue.BACKGROUND}


def test_deletion_tests_end_when_their_tab_is_left_and_start_again_on_return():
    ended = SimpleQueue()

    def class_maps(context, **_):
        try:
            while True:
                yield Progress("Testing the maps by deletion")
                time.sleep(0.005)
        finally:
            ended.put(True)

    page = build(data=None, own=None, device="cpu", local=False)
    binding = next(each for each in page.bindings if each.name == "class_maps")
    binding.work, visit = class_maps, Visit()
    visit.tab = binding.tab
    updates = binding.rerun(visit, **usual_values(binding))
    assert update_of(next(updates))["status"] == "working"
    visit.tab = "patches"
    assert update_of(list(updates)[-1])["status"] == "stopped"
    assert ended.get(timeout=PATIENCE)
    assert visit.views["class_maps"].key is None


def test_photos_that_wait_share_a_pass_and_each_gets_its_own_answer(monkeypatch):
    model, batcher, sizes = load("cifar10-vit", device="cpu"), batching.Batcher(), []
    photos = [model.view(tiny.noise(seed)) for seed in range(6)]
    answer_all = batching.logits_and_unfamiliar

    def once_the_rest_wait(model, pixels):
        sizes.append(len(pixels))
        wait_until(lambda: sum(sizes) + len(batcher._waiting) == len(photos))
        return answer_all(model, pixels)

    monkeypatch.setattr(batching, "logits_and_unfamiliar", once_the_rest_wait)
    with ThreadPoolExecutor(len(photos)) as pool:
        answers = list(pool.map(lambda pixels: batcher.answer(model, "key", pixels), photos))
    assert sizes == [1, 5]
    for (logits, _), pixels in zip(answers, photos, strict=True):
        torch.testing.assert_close(logits, model(pixels), atol=1e-4, rtol=0)


def test_few_large_photos_are_decoded_at_once_and_a_small_one_passes_them(tmp_path, monkeypatch):
    Image.new("1", (4000, 3000)).save(tmp_path / "large.png")
    tiny.noise(0).save(tmp_path / "small.png")
    inside, let_go = [], threading.Event()

    def open_image(path, among):
        if path.stem == "large":
            inside.append(path)
            let_go.wait(PATIENCE)
        return Image.new("RGB", (2000, 10))

    monkeypatch.setattr(decoding, "open_image", open_image)
    with ThreadPoolExecutor(8) as pool:
        large = [pool.submit(decoding.scaled_down, tmp_path / "large.png") for _ in range(8)]
        wait_until(lambda: len(inside) == 2)
        decoding.scaled_down(tmp_path / "small.png")
        assert len(inside) == 2
        let_go.set()
    assert {each.result().width for each in large} == {decoding.LONGEST_SIDE}


def test_on_apples_gpu_a_download_leaves_the_gpu_to_others(monkeypatch):
    locked = []
    monkeypatch.setattr(apple, "_downloaded", lambda name: locked.append(apple._GPU.locked()))
    with apple.turn_on("mps"):
        apple.download_out_of_turn(("someone/model",))
        locked.append(apple._GPU.locked())
    assert locked == [False, True]
