"""A model's likeliest classes."""

from dataclasses import dataclass

from vitdemo.models.base import ImageModel, Logits


@dataclass(frozen=True)
class Prediction:
    index: int
    label: str
    probability: float
    logit: float


def top_predictions(
    model: ImageModel, logits: Logits, count: int = 5, *, as_shares: bool = False
) -> tuple[Prediction, ...]:
    """For the first image of the batch. A backbone has none. Shares add up to 1, even SigLIP's."""
    model.require_numbers(logits)
    probabilities = (logits.softmax(1) if as_shares else model.probabilities(logits))[0].tolist()
    best = logits[0].topk(min(count, len(model.labels)))
    return tuple(
        Prediction(index, model.labels[index], probabilities[index], logit)
        for index, logit in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    )
