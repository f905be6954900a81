"""Photos that wait for the same model go through it together."""

import threading
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field

import torch

from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.familiarity import logits_and_unfamiliar
from vitdemo.models.preprocess import Pixels

Answer = tuple[Logits, bool | None]  # one row, and whether the photo is unfamiliar


@dataclass(eq=False)
class _Waiting:
    model_key: Hashable
    pixels: Pixels
    answer: Future[Answer] = field(default_factory=Future)


class Batcher:
    """No photo waits for company. A batch is whatever has gathered during the pass before it."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._is_busy = False
        self._changed = threading.Condition()

    def answer(self, model: ImageModel, model_key: Hashable, pixels: Pixels) -> Answer:
        """For one image. Callers that give the same `model_key` must give equal models."""
        mine = _Waiting((model_key, pixels.shape), pixels)
        with self._changed:
            self._waiting.append(mine)
            self._changed.wait_for(lambda: mine.answer.done() or not self._is_busy)
            if mine.answer.done():
                return mine.answer.result()
            batch = [each for each in self._waiting if each.model_key == mine.model_key]
            self._waiting = [each for each in self._waiting if each not in batch]
            self._is_busy = True
        try:
            _run(model, batch)
        finally:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()
        return mine.answer.result()


@torch.no_grad()
def _run(model: ImageModel, batch: list[_Waiting]) -> None:
    try:
        pixels = torch.cat([each.pixels for each in batch])
        logits, unfamiliar = logits_and_unfamiliar(model, pixels)
    except Exception as error:
        for each in batch:
            each.answer.set_exception(error)
    else:
        for each, row, is_unfamiliar in zip(batch, logits.split(1), unfamiliar, strict=True):
            each.answer.set_result((row, is_unfamiliar))
