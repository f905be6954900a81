"""Feeding a set to a device in batches as large as it can hold."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.pgd import Classes, margin, margin_gradient
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.hardware import Forward, cpu_batch_size, exact_forward, fast_forward
from vitdemo.models.preprocess import Pixels

T = TypeVar("T")
DOUBT = 0.1  # a margin this near zero in bfloat16 may be below it in float32
GROUP_PIXELS = 2**21


@dataclass(frozen=True)
class LabelledImages:
    """Labelled images of one size. They are loaded when needed, so memory stays flat."""

    load: Callable[[int], Float[Tensor, "channels h w"]]
    classes: Sequence[int]
    seeds: Sequence[int]  # so that an image's luck does not depend on its batch or process
    kept: int = 0  # the first so many keep their change in their outcome

    def __len__(self) -> int:
        return len(self.classes)

    def generators(self, rows: Sequence[int], *seed: int) -> list[torch.Generator]:
        seeds = (hash((*seed, self.seeds[row])) % 2**32 for row in rows)
        return [torch.Generator().manual_seed(each) for each in seeds]

    def noise(self, rows: Sequence[int], like: Pixels, *, seed: int) -> Pixels:
        """+1 or -1 for each pixel."""
        shape, generators = like.shape[1:], self.generators(rows, seed)
        bits = [torch.randint(2, shape, generator=g, dtype=torch.int8) for g in generators]
        return 2 * torch.stack(bits).to(like.device).float() - 1


class Runner:
    """A model under attack: fast for gradients, exact for its answers, and fed what fits."""

    def __init__(self, model: ImageModel, images: LabelledImages, goal: int | None = None) -> None:
        self.exact, self.fast = exact_forward(model), fast_forward(model)
        if model.multi_label:
            self.exact, self.fast = _verdicts(model, self.exact), _verdicts(model, self.fast)
        if goal is not None:
            self.exact, self.fast = _against(goal, self.exact), _against(goal, self.fast)
        self.images, self.model = images, model
        self.device = model.device
        self.batch_size = self._fitting_batch(model)

    def batch(self, rows: Sequence[int]) -> tuple[Pixels, Classes]:
        if self.device.type == "cpu":
            images = list(map(self.images.load, rows))
        else:  # the cores are idle, and one of them could not keep a GPU fed
            with ThreadPoolExecutor() as pool:
                images = list(pool.map(self.images.load, rows))
        classes = torch.tensor([self.images.classes[row] for row in rows], device=self.device)
        return torch.stack([image.to(self.device) for image in images]), classes

    def in_batches(
        self, work: Callable[[list[int]], T], rows: Iterable[int] | None = None
    ) -> Iterator[T]:
        waiting = deque(range(len(self.images)) if rows is None else rows)
        while waiting:
            batch = [waiting.popleft() for _ in range(min(self.batch_size, len(waiting)))]
            try:
                yield work(batch)
            except torch.OutOfMemoryError:
                self.halve(len(batch))
                waiting.extendleft(reversed(batch))

    def groups(self, rows: Sequence[int]) -> Iterator[Sequence[int]]:
        """As many images at a time as an attack may hold in memory, with its notes on them."""
        if rows:
            size = max(4 * self.batch_size, GROUP_PIXELS // self.images.load(rows[0]).numel())
            yield from (rows[start : start + size] for start in range(0, len(rows), size))

    def clean_pass(self, epsilons: int) -> Iterator[dict[int, Outcome]]:
        """The outcomes before any attack. An image that is wrong is so at every epsilon."""

        @torch.no_grad()
        def classify(rows: list[int]) -> dict[int, Outcome]:
            self.model.require_numbers(logits := self.exact(self.batch(rows)[0]))
            predicted = logits.argmax(1).tolist()
            targets = (self.images.classes[row] for row in rows)
            return {
                row: Outcome(target, (said,) + (None if said == target else said,) * (epsilons - 1))
                for row, target, said in zip(rows, targets, predicted, strict=True)
            }

        return self.in_batches(classify)

    def halve(self, failed: int) -> None:
        if failed == 1:
            raise torch.OutOfMemoryError("Not even one image fits on the device.")
        self.batch_size = failed // 2

    @torch.no_grad()
    def confirmed(self, pixels: Pixels, classes: Classes, logits: Logits) -> Classes:
        """The predicted classes, given `fast`'s logits. Only float32 may call an image broken."""
        if self.fast is self.exact:
            return logits.argmax(1)
        predicted, suspects = classes.clone(), margin(logits, classes) < DOUBT
        if suspects.any():
            predicted[suspects] = self.exact(pixels[suspects]).argmax(1)
        return predicted

    def _fitting_batch(self, model: ImageModel) -> int:
        if self.device.type != "cuda":
            return cpu_batch_size(model)
        trial = self.batch([0] * 4)
        before = torch.cuda.memory_allocated(self.device)
        torch.cuda.reset_peak_memory_stats(self.device)
        margin_gradient(self.fast, *trial)
        each = (torch.cuda.max_memory_allocated(self.device) - before) / 4
        free, _ = torch.cuda.mem_get_info(self.device)
        return max(1, min(2048, int(0.6 * free / each)))


def _verdicts(model: ImageModel, forward: Forward) -> Forward:
    return lambda pixels: model.verdicts(forward(pixels))


def _against(goal: int, model: Forward) -> Forward:
    """Two classes: any other, and `goal`. To break this is to make the model say `goal`."""

    def forward(pixels: Pixels) -> Logits:
        logits = model(pixels)
        goals = torch.full((len(logits),), goal, device=logits.device)
        soft, lead = margin(logits, goals, soft=True), margin(logits, goals)
        return F.pad((soft + (lead - soft).detach())[:, None], (1, 0))  # with the soft gradient

    return forward
