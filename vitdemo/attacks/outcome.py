"""What an attack reports: about each image, and about the whole set."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor


class Sign(StrEnum):
    """A sign that a model's gradients mislead PGD (Athalye et al. 2018)."""

    DEAD = auto()
    ROUGH = auto()
    FGSM_WINS = auto()
    BENDS = auto()
    SQUARES_WIN = auto()
    RESTART_WINS = auto()


class Effort(IntEnum):
    """How hard the attack tries. Each level does all that the one below it does."""

    PLAIN = 0
    PATIENT = 1  # then many short steps, with approximated gradients where those do better
    THOROUGH = 2  # then restarts, target classes, and a search without gradients


@dataclass(frozen=True)
class Outcome:
    """One image under attack. The tuples have an entry for each epsilon, the clean image first."""

    target: int  # its true class
    predictions: tuple[int, ...]
    # 1 where the attack failed, and 0 where it succeeded. For a random model, the share of draws.
    robust: tuple[float, ...]
    gradients: int = 0
    dead_gradients: int = 0  # those that were zero in every pixel
    queries: int = 0  # passes without a gradient, by the probes and the random search
    budget_used: float = 0.0  # the largest measured distance, as a share of its epsilon
    signs: tuple[Sign, ...] = ()
    # As float32, for the images whose plan keeps them. PGD has one, which broke the image or else
    # came closest, or on a random model one for each epsilon. A baseline has its direction.
    perturbations: tuple[bytes, ...] = field(default=(), repr=False)

    @property
    def breaks_at(self) -> int | None:
        """The index of the smallest epsilon at which the attack succeeds, on most draws."""
        broken = (index for index, share in enumerate(self.robust) if share < 0.5)
        return next(broken, None)

    def perturbation(self, index: int, like: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
        """The one that was kept for the epsilon at `index`, or zeros where none was."""
        if not self.perturbations:
            return torch.zeros_like(like)
        stored = self.perturbations[min(index, len(self.perturbations) - 1)]
        return torch.tensor(np.frombuffer(stored, np.float32)).view(like.shape).to(like)


@dataclass(frozen=True)
class Update:
    """What an attack yields after each of its steps."""

    done: float  # the share of its work
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # those that are now final, by row


@dataclass(frozen=True)
class Sweep:
    """An attack on a set, as far as it has got."""

    outcomes: tuple[Outcome, ...] = ()  # of the plan's first items, all of them final
    unaware: tuple[Outcome, ...] = ()  # the same images, for an attacker who ignores the defence
    effort: Effort = Effort.PLAIN
    signs: tuple[Sign, ...] = ()  # those that made it raise its effort
    done: float = 0.0
    seconds: float = 0.0
    cached: bool = False

    @property
    def finished(self) -> bool:
        return self.done == 1


def as_bytes(perturbation: Tensor) -> bytes:
    return perturbation.cpu().numpy().tobytes()
