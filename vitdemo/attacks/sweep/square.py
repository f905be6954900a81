"""A random search that needs no gradient, after the Square attack (Andriushchenko et al. 2020).

It paints a square of one random colour on the image, and keeps it if the margin falls. Later
squares are smaller. The ball's projection makes the same proposal serve every norm.
"""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.attacks.goals import Flags
from vitdemo.attacks.pgd import PerImage, either, per_pixel
from vitdemo.attacks.sweep.group import Group
from vitdemo.attacks.sweep.state import Indices
from vitdemo.models.preprocess import Pixels

# For each image, numbers in [0, 1): a side, a row, a column, a brightness, and each channel's sign.
Draws = Float[Tensor, "batch numbers"]

LARGEST = 0.8  # a square's side, as a share of the image's
SHRINKS_AFTER = 30  # queries
SHRINK = 0.4  # the power of the queries by which the side falls
BRIGHTEST = 4  # times what would spend the budget if every pixel took it
QUERIES_IN_A_ROUND = 32  # after these, the images that it has broken drop out


class Squares:
    """The search on a group's images, each at its epsilon. It can pause, and go on for some."""

    def __init__(
        self, group: Group, epsilons: Indices, start: Pixels, *, counts: bool, attempt: int = 0
    ) -> None:
        """Unless it `counts`, its successes leave the curve as it is."""
        self.group = group
        self.epsilons = epsilons
        self.counts = counts
        self.attempt = attempt
        self.best = group.ball(epsilons).project(start, group.state.clean)
        self.margins = torch.full_like(group.state.clean_margin, torch.inf)
        self.queries = 0

    @property
    def progress(self) -> PerImage:
        return self.group.progress(self.margins)

    @property
    def succeeded(self) -> Flags:
        if self.counts:
            return self.margins.isfinite() & (self.group.state.broken <= self.epsilons)
        return self.margins < 0

    def run(self, chosen: Flags, *, until: int) -> Iterator[None]:
        """Up to that many queries, on the chosen images that are still standing."""
        group = self.group
        while self.queries < until:
            numbers = range(self.queries, min(until, self.queries + QUERIES_IN_A_ROUND))
            for indices in group.batches(chosen & ~self.succeeded):
                for number, draws in zip(numbers, self._draws(indices, numbers), strict=True):
                    self._try(indices, number, draws)
                    yield
                if self.counts:
                    epsilons = self.epsilons[indices]
                    group.submit(indices, epsilons, self.best[indices], self.margins[indices])
            self.queries = numbers.stop

    def _draws(self, indices: Tensor, numbers: range) -> Float[Tensor, "queries batch numbers"]:
        group = self.group
        seed = (group.settings.seed, numbers.start, self.attempt)
        generators = group.runner.images.generators(group.rows_of(indices), *seed)
        shape = (len(numbers), 4 + self.best.shape[1])
        draws = [torch.rand(shape, generator=generator) for generator in generators]
        return torch.stack(draws, 1).to(indices.device)

    @torch.no_grad()
    def _try(self, indices: Tensor, number: int, draws: Draws) -> None:
        group, best = self.group, self.best[indices]
        clean, ball = group.state.clean[indices], group.ball(self.epsilons[indices])
        even_spread = ball.radius / ball.size(torch.ones_like(clean[:1]))
        brightness = per_pixel(BRIGHTEST ** draws[:, 3])
        colour = even_spread * brightness * (draws[:, 4:, None, None] - 0.5).sign()
        painted = torch.where(_square(clean, number, draws), clean + colour, best)
        tried = ball.project(painted, clean)

        margins = group.goal(indices).margin(group.runner.fast(tried))
        better = margins <= self.margins[indices]  # an equal one too, so as to cross a plateau
        self.best[indices] = either(better, tried, best)
        self.margins[indices] = self.margins[indices].minimum(margins)
        group.state.queries[indices] += 1


def _square(like: Pixels, number: int, draws: Draws) -> Tensor:
    """A mask (batch, 1, h, w). Its side is random, up to a limit that falls as the search goes."""
    height, width = like.shape[-2:]
    limit = max(2, LARGEST * min(height, width) * (1 + number / SHRINKS_AFTER) ** -SHRINK)
    side = (limit * (0.3 + 0.7 * draws[:, 0])).ceil()

    def span(length: int, where: PerImage) -> Tensor:
        start = (where * (length - side + 1)).floor()
        offset = torch.arange(length, device=like.device) - start[:, None]
        return (offset >= 0) & (offset < side[:, None])

    rows = span(height, draws[:, 1])
    columns = span(width, draws[:, 2])
    return rows[:, None, :, None] & columns[:, None, None, :]


def stripes(group: Group, epsilons: Indices, attempt: int) -> Pixels:
    """Random vertical stripes that spend the whole budget, which is where Square starts."""
    clean, seed = group.state.clean, group.settings.seed + attempt
    top_row = group.runner.images.signs(group.rows, clean[:, :, :1], seed=seed)
    return group.ball(epsilons).step(clean, top_row.expand_as(clean), 1)
