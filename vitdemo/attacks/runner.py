"""A model under attack, and the images that are fed to it in batches as large as fit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.attacks.defences import Defence, Defended
from vitdemo.attacks.goals import Classes, Goal, Misclassify, Reach
from vitdemo.attacks.pgd import PerImage, Threat, gradient_of
from vitdemo.attacks.surrogates import best_surrogate
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.hardware import Forward, cpu_batch_size, exact_forward, fast_forward
from vitdemo.models.preprocess import Pixels
from vitdemo.models.randomness import same_draws

SCORING_DRAWS = 16  # of a random model, for each image and epsilon
GROUP_BATCHES = 4  # so many batches are attacked together, so that each step's batch stays full
CPU_GROUP_PIXELS = 2**21  # and on a CPU, at least so many pixels
# Copies of each image's pixels: those that a sweep keeps, and those that one of its steps makes.
KEPT_COPIES = 8
STEP_COPIES = 20
GPU_SHARE = 0.6  # of the free memory
LARGEST_BATCH = 2048


@dataclass(frozen=True)
class LabelledImages:
    """They are loaded when needed, so memory stays flat. A *row* is an image's place in them."""

    load: Callable[[int], Float[Tensor, "channels h w"]]
    classes: Sequence[int]
    sizes: Sequence[tuple[int, int]]
    seeds: Sequence[int]  # so that an image's luck does not depend on its batch or process
    kept: int = 0  # the first so many keep their perturbation in their outcome

    def __len__(self) -> int:
        return len(self.classes)

    def by_size(self, rows: Iterable[int]) -> list[list[int]]:
        groups = defaultdict(list)
        for row in rows:
            groups[self.sizes[row]].append(row)
        return list(groups.values())

    def generators(self, rows: Sequence[int], *seed: int) -> list[torch.Generator]:
        seeds = (hash((*seed, self.seeds[row])) % 2**32 for row in rows)
        return [torch.Generator().manual_seed(each) for each in seeds]

    def signs(self, rows: Sequence[int], like: Pixels, *, seed: int) -> Pixels:
        """+1 or -1 at random, for each pixel."""
        bits = [
            torch.randint(2, like.shape[1:], generator=generator, dtype=torch.int8)
            for generator in self.generators(rows, seed)
        ]
        return 2 * torch.stack(bits).to(like.device).float() - 1


class Runner:
    """`fast` is for gradients, and may be in bfloat16. Only `exact` may call an image broken."""

    def __init__(
        self,
        model: ImageModel,
        images: LabelledImages,
        *,
        defence: Defence | None = None,
        target: int | None = None,
    ) -> None:
        self.model = model
        self.images = images
        self.defence = defence
        self.target = target
        self.device = model.device
        self.random = model.random or bool(defence and defence.kind.random)
        self.exact = self._defended(self._deciding(exact_forward(model)))
        self._attack_through(fast_forward(model))
        self.batch_size, self.group_size = self._sizes_that_fit()

    def goal(self, classes: Classes, sharpness: float | Tensor = 1.0) -> Goal:
        if self.target is None:
            return Misclassify(classes, sharpness)
        return Reach(torch.full_like(classes, self.target))

    def gradient(self, goal: Goal, pixels: Pixels) -> tuple[PerImage, Pixels]:
        """The margins, and the gradient of the goal's loss."""
        margins = []

        def loss(pixels: Pixels) -> PerImage:
            logits = self.fast(pixels)
            margins.append(goal.margin(logits.detach()))
            return goal.loss(logits)

        gradient = gradient_of(loss, pixels)
        return margins[0], gradient

    @torch.no_grad()
    def score(self, pixels: Pixels, classes: Classes, *, seed: int) -> tuple[Classes, PerImage]:
        """The predictions, and the share of draws on which the attack fails."""
        with self.draws(seed):
            draws = [self.exact(pixels) for _ in range(SCORING_DRAWS if self.random else 1)]
        self.model.require_numbers(draws[0])
        goal = self.goal(classes)
        reached = torch.stack([goal.reached(logits) for logits in draws])
        robust = 1 - reached.float().mean(0)
        # The prediction is the commonest one among the draws that agree with the verdict.
        agrees = (reached == (robust < 0.5)).float()
        predictions = torch.stack([logits.argmax(1) for logits in draws])
        votes = torch.zeros_like(draws[0]).scatter_add(1, predictions.T, agrees.T)
        return votes.argmax(1), robust

    def draws(self, *seed: int) -> AbstractContextManager[None]:
        """Inside, a random model makes the same draws for the same seed."""
        return same_draws(self.device, hash(seed) % 2**32) if self.random else nullcontext()

    def unaware(self) -> Self:
        """For an attacker who takes gradients without the defence, and is judged with it."""
        runner = copy(self)
        runner.fast = self._undefended
        return runner

    def use_best_surrogate(self, rows: Sequence[int], threat: Threat) -> None:
        clean, classes = self.batch(rows)
        goal = self.goal(classes)
        self._attack_through(best_surrogate(self.model, clean, goal, threat))

    def batch(self, rows: Sequence[int]) -> tuple[Pixels, Classes]:
        if self.device.type == "cpu":
            images = list(map(self.images.load, rows))
        else:  # the cores are idle, and one of them could not keep a GPU fed
            with ThreadPoolExecutor() as pool:
                images = list(pool.map(self.images.load, rows))
        classes = torch.tensor([self.images.classes[row] for row in rows], device=self.device)
        return torch.stack(images).to(self.device), classes

    def batches(self, rows: Iterable[int]) -> Iterator[list[int]]:
        """The images of a batch have one size."""
        for alike in self.images.by_size(rows):
            for start in range(0, len(alike), self.batch_size):
                yield alike[start : start + self.batch_size]

    def step_batch_size(self, waiting: int) -> int:
        """A GPU gets powers of two, so that its shapes repeat. A CPU gets no padding."""
        padded = waiting if self.device.type == "cpu" else 2 ** (waiting - 1).bit_length()
        return min(padded, self.batch_size)

    def halve(self) -> None:
        """After the device ran out of memory."""
        if self.group_size == 1:
            raise InputError(f"Not even one image fits in the memory of {self.device}.")
        self.group_size //= 2
        self.batch_size = max(1, self.batch_size // 2)

    def _attack_through(self, forward: Forward) -> None:
        self._undefended = self._deciding(forward)
        self.fast = self._defended(self._undefended)

    def _defended(self, forward: Forward) -> Forward:
        return Defended(forward, self.defence) if self.defence else forward

    def _deciding(self, forward: Forward) -> Forward:
        """Scores whose largest is the model's answer, for a multi-label model too."""

        def verdicts(pixels: Pixels) -> Logits:
            return self.model.verdicts(forward(pixels))

        return verdicts if self.model.multi_label else forward

    def _sizes_that_fit(self) -> tuple[int, int]:
        """Of a batch and of a group, for the largest of the images."""
        sizes = self.images.sizes
        largest = max(range(len(sizes)), key=lambda row: sizes[row][0] * sizes[row][1])
        pixels = self.images.load(largest).numel()
        if self.device.type != "cuda":
            batch = cpu_batch_size(self.model)
            return batch, max(GROUP_BATCHES * batch, CPU_GROUP_PIXELS // pixels)
        free, _ = torch.cuda.mem_get_info(self.device)
        batch = batch_that_fits(free, self._bytes_of_a_gradient(largest), pixels)
        return batch, GROUP_BATCHES * batch

    def _bytes_of_a_gradient(self, row: int) -> float:
        trial, classes = self.batch([row] * 2)
        before = torch.cuda.memory_allocated(self.device)
        torch.cuda.reset_peak_memory_stats(self.device)
        try:
            self.gradient(self.goal(classes), trial)
        except torch.OutOfMemoryError:
            return torch.inf
        return (torch.cuda.max_memory_allocated(self.device) - before) / len(trial)


def batch_that_fits(free_bytes: int, gradient_bytes: float, pixels: int) -> int:
    """The budget holds the model's activations, and the attack's own state."""
    copies = GROUP_BATCHES * KEPT_COPIES + STEP_COPIES
    per_image = gradient_bytes + copies * pixels * torch.float32.itemsize
    return max(1, min(LARGEST_BATCH, int(GPU_SHARE * free_bytes / per_image)))
