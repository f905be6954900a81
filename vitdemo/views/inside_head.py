"""The arithmetic of one head for one query, and of the block around it."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from PIL import Image
from torch import Tensor

from vitdemo.explanations.block import BlockSum, block_sum
from vitdemo.explanations.heads import telling_head, telling_query
from vitdemo.explanations.sinks import Sinks
from vitdemo.explanations.trace import trace
from vitdemo.models.base import ImageModel, TokenLayout
from vitdemo.models.preprocess import Framing
from vitdemo.views.heads import HeadsChoice, subject_of


@dataclass(frozen=True)
class InsideHeadChoice(HeadsChoice):
    layer: int = 0
    head: int = 0


NO_CHOICE = InsideHeadChoice()


@dataclass(frozen=True)
class InsideHead:
    """The view works the weights out for itself, from these operands."""

    model: str
    subject: str
    framing: Framing
    layout: TokenLayout
    sinks: Sinks
    layer: int
    head: int
    heads: int
    token: int  # the query's place in the sequence
    query: Float[Tensor, " width"]
    keys: Float[Tensor, "tokens width"]
    values: Float[Tensor, "tokens width"]
    scale: float
    bias: Float[Tensor, " tokens"] | None  # for each key's place, where positions are relative
    block: BlockSum | None

    @classmethod
    def of(
        cls, model: ImageModel, photo: Image.Image, choice: InsideHeadChoice = NO_CHOICE
    ) -> Self:
        pixels, subject = model.view(photo), subject_of(model, photo)
        traced = trace(model, pixels)
        layout, patch = traced.layout, choice.query_in(traced, subject)
        if patch is None and "token" not in layout.pooling:  # no one token is read out
            patch = telling_query(traced)
        token = 0 if patch is None else layout.prefix + patch
        layer, head, heads = choice.layer, choice.head, traced.attention[0].shape[1]
        chosen = layer in range(len(traced.attention)) and head in range(heads)
        if choice.subject != subject or not chosen:
            layer, head = telling_head(traced, patch or 0)
        operands, weights = traced.operands[layer], traced.attention[layer]
        bias = None if operands.bias is None else operands.bias.expand_as(weights)[0, head, token]
        return cls(
            model=model.name,
            subject=subject,
            framing=model.preprocess.framing(photo),
            layout=layout,
            sinks=Sinks.of(traced),
            layer=layer,
            head=head,
            heads=heads,
            token=token,
            query=operands.query[0, head, token],
            keys=operands.key[0, head],
            values=operands.value[0, head],
            scale=operands.scale,
            bias=bias,
            block=block_sum(model, pixels, layer, token),
        )
