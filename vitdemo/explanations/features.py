"""What the patches' tokens hold: their principal components, and how similar they are."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from vitdemo.explanations.trace import Trace

Features = Float[Tensor, "layers patches width"]
CLIPPED = 0.02  # of the patches, at each end of a colour's range


def patch_features(trace: Trace) -> Features:
    """Each block's output, with every token normalised as the next block would."""
    tokens = torch.cat(trace.tokens)[:, trace.layout.prefix :].detach()
    return F.layer_norm(tokens, tokens.shape[-1:]).cpu()


def principal_colours(
    features: Features, ordinary: Bool[Tensor, " patches"]
) -> tuple[Float[Tensor, "layers patches 3"], Float[Tensor, " layers"]]:
    """Three principal components as red, green and blue, and their share of the variance.

    They are fitted to the `ordinary` patches, since a few sinks would take a colour to themselves.
    """
    colours: list[Tensor] = []
    explained: list[Tensor] = []
    before = None
    for layer in features:
        centred = layer - layer[ordinary].mean(0)
        _, strengths, directions = torch.linalg.svd(centred[ordinary], full_matrices=False)
        scores = F.pad(centred @ directions[:3].T, (0, max(0, 3 - len(directions))))
        # A component's sign is arbitrary. Following the layer before keeps the colours steady.
        agreement = scores**3 if before is None else scores * before
        scores = torch.where(agreement[ordinary].sum(0) < 0, -scores, scores)
        before = scores
        low, high = scores[ordinary].quantile(torch.tensor([CLIPPED, 1 - CLIPPED]), dim=0)
        colours.append(((scores - low) / (high - low).clamp(min=1e-12)).clamp(0, 1))
        explained.append(strengths[:3].square().sum() / strengths.square().sum().clamp(min=1e-30))
    return torch.stack(colours), torch.stack(explained)


def similarity(features: Features, patch: int, others: Features) -> Float[Tensor, "layers patches"]:
    """The cosine between one patch's features and each of `others`."""
    return F.cosine_similarity(features[:, patch, None], others, dim=-1)
