"""The last attention on the way to the prediction, averaged over the heads."""

from collections.abc import Iterator

from vitdemo.explanations.cells import Grid, Saliency
from vitdemo.explanations.heads import query_maps
from vitdemo.explanations.trace import Trace, trace
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Pixels


def last_attention(trace: Trace) -> Grid:
    if trace.pooling is not None:
        return trace.on_grid(trace.readout())
    return query_maps(trace, None)[-1].mean(0)


def saliency(model: ImageModel, pixels: Pixels, target: int, *, seed: int) -> Iterator[Saliency]:
    yield Saliency(last_attention(trace(model, pixels)).cpu())
