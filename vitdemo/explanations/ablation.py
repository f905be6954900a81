"""What each head gives to a class, and what becomes of the class when heads are switched off.

Think of a gate on each head's output, which is 1 when the head is on. The gradient for that gate
estimates what the class would lose without the head (Michel et al. 2019). One backward pass gives
it for all heads at once.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean

import torch
from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.explanations.trace import Head, Trace, trace
from vitdemo.explanations.traced_photo import TracedPhoto, trace_photo
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.labels import class_index
from vitdemo.models.preprocess import Pixels

Effects = Float[Tensor, "layers heads"]
SHARES_OFF = (0.05, 0.1, 0.2, 0.3, 0.5)
RANDOM_ORDERS = 3


@dataclass(frozen=True)
class AblationPoint:
    """The class's probability with `count` heads off."""

    count: int
    ranked: float  # those that give it most
    random: float  # the mean of several random choices


@dataclass(frozen=True)
class Ablation:
    target: int
    label: str
    effects: Effects  # with all heads on
    before: float  # the class's probability with all heads on
    after: float  # and with the chosen heads off
    photo: TracedPhoto  # with the chosen heads off
    curve: tuple[AblationPoint, ...] = ()


def ablate_photo(
    model: ImageModel, photo: Image.Image, target: str | None, heads_off: Iterable[Head]
) -> Ablation:
    """With no `target`, the class is the one that the model predicts with all heads on."""
    model.require_labels()
    whole = trace(model, model.view(photo), gradients=True)
    index = class_index(model, target) if target else int(whole.logits.argmax())
    altered = trace_photo(model, photo, heads_off=heads_off)
    return Ablation(
        target=index,
        label=model.labels[index],
        effects=head_effects(model, whole, index),
        before=model.probabilities(whole.logits)[0, index].item(),
        after=model.probabilities(altered.trace.logits)[0, index].item(),
        photo=altered,
    )


def log_odds(model: ImageModel, logits: Logits, target: int) -> Tensor:
    """Unlike the probability, this still has a gradient when the model is sure."""
    if model.independent_scores or logits.shape[1] == 1:
        return logits[0, target]
    others = torch.cat([logits[0, :target], logits[0, target + 1 :]])
    return logits[0, target] - others.logsumexp(0)


@torch.inference_mode(False)  # which also lifts a caller's `no_grad`
def head_effects(model: ImageModel, traced: Trace, target: int) -> Effects:
    """In log-odds, from a trace with `gradients`. A head that is off gives nothing."""
    gradients = traced.attention_gradients(log_odds(model, traced.logits, target))
    # A gate multiplies all of a head's weights, so its gradient is a sum over them.
    effects = [
        (weights.detach() * gradient).sum((0, 2, 3))
        for weights, gradient in zip(traced.attention, gradients, strict=True)
    ]
    return torch.stack(effects).cpu()


def ranked_heads(effects: Effects) -> list[Head]:
    """The head that gives most comes first."""
    order = effects.flatten().argsort(descending=True, stable=True)
    return [divmod(index, effects.shape[1]) for index in order.tolist()]


def random_heads(effects: Effects, seed: int) -> list[Head]:
    generator = torch.Generator().manual_seed(seed)
    return ranked_heads(torch.rand(effects.shape, generator=generator))


def probability_without(
    model: ImageModel, pixels: Pixels, target: int, heads: Iterable[Head]
) -> float:
    logits = trace(model, pixels, heads_off=heads).logits
    return model.probabilities(logits)[0, target].item()


def ablation_curve(
    model: ImageModel, pixels: Pixels, target: int, effects: Effects, *, after: int = 0
) -> Iterator[AblationPoint]:
    """Each point comes from real forward passes. It carries on `after` that many heads."""
    ranked = ranked_heads(effects)
    shuffled = [random_heads(effects, seed) for seed in range(RANDOM_ORDERS)]
    counts = sorted({max(1, round(share * len(ranked))) for share in SHARES_OFF})
    for count in counts:
        if count > after:
            first, *others = (
                probability_without(model, pixels, target, order[:count])
                for order in (ranked, *shuffled)
            )
            yield AblationPoint(count, ranked=first, random=fmean(others))
