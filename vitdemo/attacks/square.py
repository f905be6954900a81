"""A random search that needs no gradient, after the Square attack (Andriushchenko et al. 2020).

It paints a square of one random colour on the image, and keeps it if the margin falls. Later
squares are smaller. The norm's projection makes the same proposal serve every norm.
"""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.attacks.ledger import Ledger
from vitdemo.attacks.norms import PerImage, per_pixel
from vitdemo.attacks.pgd import margin
from vitdemo.attacks.search import Flags, Indices, either
from vitdemo.models.preprocess import Pixels

LARGEST = 0.8  # a square's side, as a share of the image's
SHRINKS_AFTER = 30  # queries
BRIGHTEST = 4  # times what would spend the budget if every pixel took it
SHRINK = 0.4
DRAWN_AHEAD = 64


class Squares:
    """The search on a ledger's images, each at its stop. It can be paused, and resumed for some."""

    def __init__(
        self, ledger: Ledger, stops: Indices, start: Pixels, *, counts: bool, attempt: int = 0
    ) -> None:
        """Unless it `counts`, a success is only noted, and the curve stays as it is."""
        self.ledger, self.stops, self.counts, self.attempt = ledger, stops, counts, attempt
        self.attacked = ledger.norm.project(start, ledger.clean, ledger.radius(stops))
        self.margins = torch.full_like(ledger.clean_margins, torch.inf)
        self.fooled = torch.zeros_like(stops, dtype=torch.bool)
        self.taken = 0

    @property
    def progress(self) -> PerImage:
        return self.ledger.progress(self.margins)

    def run(self, chosen: Flags, until: int) -> Iterator[Indices]:
        """Up to query number `until`, on the chosen images that are still standing."""
        ledger = self.ledger
        while self.taken < until and len(places := (chosen & ~self.fooled).nonzero()[:, 0]):
            numbers = range(self.taken, min(until, self.taken + DRAWN_AHEAD))
            seed = (ledger.settings.seed, self.taken, self.attempt)
            for batch in places.split(4 * ledger.runner.batch_size):  # no gradient, so more fit
                generators = ledger.runner.images.generators(ledger.in_set(batch), *seed)
                shape = (len(numbers), 4 + ledger.clean.shape[1])
                draws = torch.stack([torch.rand(shape, generator=g) for g in generators], 1)
                for number, draw in zip(numbers, draws.to(batch.device), strict=True):
                    standing = ~self.fooled[batch]
                    if standing.any():
                        self._try(batch[standing], number, draw[standing])
                        yield batch[:0]
                yield batch
            self.taken = numbers.stop

    def _try(self, places: Indices, number: int, draw: Float[Tensor, "batch draws"]) -> None:
        ledger, norm, stops = self.ledger, self.ledger.norm, self.stops[places]
        clean, radius, best = ledger.clean[places], ledger.radius(stops), self.attacked[places]
        even = radius / norm.size(torch.ones_like(clean[:1]))
        paint = even * per_pixel(BRIGHTEST ** draw[:, 3]) * (draw[:, 4:, None, None] - 0.5).sign()
        painted = torch.where(_square(clean, number, draw), clean + paint, best)
        tried = norm.project(painted, clean, radius)
        logits, classes = ledger.query(places, tried), ledger.classes[places]
        if self.counts:
            margins, fooled = ledger.enter(places, stops, tried, logits)
        else:
            margins = margin(logits, classes)
            fooled = ledger.runner.confirmed(tried, classes, logits) != classes
        better = margins <= self.margins[places]  # an equal one too, so as to cross a plateau
        self.attacked[places] = either(better, tried, best)
        self.margins[places] = self.margins[places].minimum(margins)
        self.fooled[places] = fooled


def _square(like: Pixels, number: int, draw: Float[Tensor, "batch draws"]) -> Tensor:
    """A mask (batch, 1, h, w). Its side is random, up to a limit that falls as the search goes."""
    height, width = like.shape[-2:]
    limit = max(2, LARGEST * min(height, width) * (1 + number / SHRINKS_AFTER) ** -SHRINK)
    side = (limit * (0.3 + 0.7 * draw[:, 0])).ceil()

    def span(length: int, where: PerImage) -> Tensor:
        start = (where * (length - side + 1)).floor()
        offset = torch.arange(length, device=like.device) - start[:, None]
        return (offset >= 0) & (offset < side[:, None])

    return span(height, draw[:, 1])[:, None, :, None] & span(width, draw[:, 2])[:, None, None, :]


def stripes(ledger: Ledger, stops: Indices, attempt: int) -> Pixels:
    """Random vertical stripes that spend the whole budget, which is where Square starts."""
    seed = ledger.settings.seed + attempt
    row = ledger.runner.images.noise(ledger.rows, ledger.clean[:, :, :1], seed=seed)
    return ledger.clean + ledger.radius(stops) * ledger.norm.steepest(row.expand_as(ledger.clean))
