"""A ViT's prediction with patches dropped or shuffled, or with no position embeddings."""

from dataclasses import dataclass
from typing import Self

from vitdemo.explanations.patches import Alteration, AlteredPhoto


@dataclass(frozen=True)
class ExperimentChoice(Alteration):
    subject: str | None = None  # the one that was painted on; None suits any

    def on(self, subject: str) -> Alteration:
        """What was painted on another photo, or on another model's grid, does not carry over."""
        return self if self.subject in (None, subject) else Alteration()


@dataclass(frozen=True)
class Experiment(AlteredPhoto):
    @classmethod
    def of(cls, result: AlteredPhoto) -> Self:
        return cls(**vars(result))
