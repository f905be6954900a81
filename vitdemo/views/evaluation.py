"""A classifier's scores on a set."""

from dataclasses import dataclass

from vitdemo.evaluation.metrics import Scores


@dataclass(frozen=True)
class Evaluation:
    model: str
    scores: Scores
    warnings: tuple[str, ...]
