"""What an attack on a set reports about each image."""

from dataclasses import dataclass, field

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor


@dataclass(frozen=True)
class Outcome:
    target: int
    # The class predicted at each epsilon, the clean image first. None is not yet settled.
    predictions: tuple[int | None, ...]
    gradients: int = 0
    dead_gradients: int = 0  # those that were zero in every pixel
    queries: int = 0  # passes without a gradient, by the probes and the gradient-free search
    budget_used: float = 0.0  # the largest measured distance, as a share of its epsilon
    masking: tuple[str, ...] = ()  # the signs of masked gradients that it showed
    # The change itself, as float32, for the images whose plan keeps it. PGD's is the one that broke
    # the image, or else its closest try. A baseline's is its direction, of size 1.
    change: bytes | None = field(default=None, repr=False)

    def change_like(self, clean: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        if self.change is None:
            return torch.zeros_like(clean)
        return torch.tensor(np.frombuffer(self.change, np.float32)).view(clean.shape).to(clean)

    @property
    def breaks_at(self) -> int | None:
        """The index of the smallest epsilon at which the model is wrong."""
        wrong = (i for i, p in enumerate(self.predictions) if p is not None and p != self.target)
        return next(wrong, None)


def as_bytes(change: Tensor) -> bytes:
    return change.cpu().numpy().tobytes()
