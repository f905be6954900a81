"""What single heads and layers do."""

import torch
from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.cells import blurred
from vitdemo.explanations.features import patch_features, similarity
from vitdemo.explanations.focused_rollout import focused_rollout
from vitdemo.explanations.sinks import find_sinks
from vitdemo.explanations.trace import Trace
from vitdemo.models.base import ImageModel
from vitdemo.models.predictions import Prediction, top_predictions


def query_maps(trace: Trace, patch: int | None) -> Float[Tensor, "layers heads rows columns"]:
    """Where one patch looks. With no patch, where the tokens that the head reads look."""
    if patch is None:
        rows = [trace.readout() @ layer[0] for layer in trace.attention]
    else:
        rows = [layer[0, :, trace.layout.prefix + patch] for layer in trace.attention]
    return trace.on_grid(torch.stack(rows))


def attention_distance(trace: Trace, size: tuple[int, int]) -> Float[Tensor, "layers heads"]:
    """How far, in pixels, a patch looks on average (Dosovitskiy et al. 2021, figure 7)."""
    layout = trace.layout
    axes = (torch.arange(n) * side / n for n, side in zip(layout.grid, size, strict=True))
    places = torch.cartesian_prod(*axes).to(trace.logits.device)
    distances = (places[:, None] - places).norm(dim=-1)
    means = []
    for layer in trace.attention:
        among_patches = layer[0, :, layout.prefix :, layout.prefix :]
        means.append((among_patches * distances).sum((1, 2)) / among_patches.sum((1, 2)))
    return torch.stack(means)


@torch.no_grad()
def logit_lens(model: ImageModel, trace: Trace) -> Float[Tensor, "layers classes"]:
    """The logits that the model would give if it ended after each block."""
    return model.read_out(torch.cat(trace.tokens))


def layer_predictions(model: ImageModel, trace: Trace) -> tuple[tuple[Prediction, ...], ...]:
    return tuple(top_predictions(model, logits[None]) for logits in logit_lens(model, trace))


def opening_query(trace: Trace) -> int:
    """A patch that the model attends to, near the middle, and not a sink."""
    y, x = (torch.hann_window(side + 2, periodic=False)[1:-1] for side in trace.layout.grid)
    centrality = y[:, None] * x
    looked_at = (blurred(focused_rollout(trace)).cpu() * centrality).flatten()
    return int(looked_at.masked_fill(find_sinks(trace).cpu(), -1).argmax())


def opening_head(trace: Trace, query: int | None) -> tuple[int, int]:
    """The layer and head in which this patch attends most to patches like it, but not next to it.

    Many heads look only at their neighbours, or at the sinks, and show nothing of the photo. The
    root favours a head that covers a part of the photo over one that picks out a single patch.
    """
    patch = opening_query(trace) if query is None else query
    features, grid = patch_features(trace), trace.layout.grid
    alike = similarity(features, patch, features)[-1]
    places = torch.cartesian_prod(*map(torch.arange, grid))
    is_apart = (places - places[patch]).abs().amax(1) > 1
    worth = (alike - alike.mean()) * (is_apart & ~find_sinks(trace).cpu())
    scores = query_maps(trace, patch).flatten(2).cpu().sqrt() @ worth
    return divmod(int(scores.argmax()), scores.shape[1])
