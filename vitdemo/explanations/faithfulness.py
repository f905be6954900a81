"""Deletion and insertion (Petsiuk et al. 2018): does the model need what a map points at?

Cells are greyed out, or put back, from the map's highest to its lowest. For a faithful map the
class's probability falls early under deletion, and rises early under insertion.
"""

from dataclasses import dataclass

import torch

from vitdemo.explanations.cells import Grid, grid_of, keep_cells
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import fast_forward
from vitdemo.models.preprocess import Pixels

STEPS = 10
BATCH = 9
LEAST_LEAD = 0.02  # between two scores near zero, a tenth is no real difference


@dataclass(frozen=True)
class Curves:
    """The class's probability at STEPS + 1 even shares of the cells, from none to all."""

    deletion: tuple[float, ...]
    insertion: tuple[float, ...]

    @property
    def deletion_auc(self) -> float:
        return _area(self.deletion)

    @property
    def insertion_auc(self) -> float:
        return _area(self.insertion)

    def wins_over(self, chance: "Curves") -> tuple[bool, bool]:
        """Whether deletion and insertion each beat a random map's by a tenth of its score."""
        deletion_lead = chance.deletion_auc - self.deletion_auc
        insertion_lead = self.insertion_auc - chance.insertion_auc
        return (
            deletion_lead > max(0.1 * chance.deletion_auc, LEAST_LEAD),
            insertion_lead > max(0.1 * chance.insertion_auc, LEAST_LEAD),
        )


def _area(curve: tuple[float, ...]) -> float:
    return (sum(curve) - (curve[0] + curve[-1]) / 2) / (len(curve) - 1)


class FaithfulnessTest:
    """Scores any number of maps for one photo and one class."""

    def __init__(self, model: ImageModel, pixels: Pixels, target: int, *, seed: int = 0) -> None:
        self.model = model
        self.pixels = pixels
        self.target = target
        self.forward = fast_forward(model)
        self.random_map = torch.rand(grid_of(model), generator=torch.Generator().manual_seed(seed))
        everything = torch.ones(1, *grid_of(model))
        self.whole, self.blank = self._probabilities(torch.cat([everything, 0 * everything]))

    def curves(self, values: Grid) -> Curves:
        # Ties fall in random order. In reading order, a flat map would grey out a solid block.
        shuffled = self.random_map.flatten().argsort()
        order = shuffled[values.flatten()[shuffled].argsort(descending=True, stable=True)]
        rank = order.argsort().view_as(values)
        counts = (torch.arange(1, STEPS) / STEPS * values.numel()).round()
        top = (rank < counts[:, None, None]).float()
        return Curves(
            deletion=(self.whole, *self._probabilities(1 - top), self.blank),
            insertion=(self.blank, *self._probabilities(top), self.whole),
        )

    @torch.no_grad()
    def _probabilities(self, kept: torch.Tensor) -> list[float]:
        batches = kept.to(self.pixels.device).split(BATCH)
        logits = torch.cat([self.forward(keep_cells(self.pixels, batch)) for batch in batches])
        # SigLIP's own scores are near zero even for a right label, so the others give the scale.
        compete = logits.shape[1] > 1 and not self.model.multi_label
        shares = logits.softmax(1) if compete else logits.sigmoid()
        return shares[:, self.target].tolist()
