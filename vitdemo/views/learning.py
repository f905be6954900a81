"""Two small ViTs as they learn: their losses, and their position embeddings."""

from dataclasses import dataclass

from jaxtyping import Float
from torch import Tensor

from vitdemo.evaluation.metrics import Share


@dataclass(frozen=True)
class Learner:
    title: str
    colour: int
    losses: Float[Tensor, " steps"]
    position_similarity: Float[Tensor, "patches patches"] | None
    accuracy: Share | None  # on the held-out images, when it was last scored
    model: str | None  # as the pickers list it, once it has been saved
    checkpoint: bytes | None  # its folder as a zip, once training has ended


@dataclass(frozen=True)
class Learning:
    set_name: str
    image_count: int
    class_count: int
    batch_size: int
    planned_steps: int
    learners: tuple[Learner, ...]


@dataclass(frozen=True)
class LearningChoice:
    requested: bool = False
