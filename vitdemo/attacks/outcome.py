"""What an attack on a set reports about each image."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    target: int
    # The class predicted at each epsilon, the clean image first. None is not yet settled.
    predictions: tuple[int | None, ...]
    gradients: int = 0
    dead_gradients: int = 0  # those that were zero in every pixel
    budget_used: float = 0.0  # the largest measured distance, as a share of its epsilon
    beaten_by: tuple[str, ...] = ()  # the baselines that broke it at an epsilon where PGD had not

    @property
    def breaks_at(self) -> int | None:
        """The index of the smallest epsilon at which the model is wrong."""
        wrong = (i for i, p in enumerate(self.predictions) if p is not None and p != self.target)
        return next(wrong, None)
