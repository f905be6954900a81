"""The arithmetic of one head for one query, and of the block around it."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from torch import Tensor

from vitdemo.errors import InputError
from vitdemo.explanations.block import BlockSum
from vitdemo.explanations.heads import opening_head, opening_query
from vitdemo.explanations.sinks import Sinks
from vitdemo.explanations.traced_photo import TracedPhoto
from vitdemo.models.base import TokenLayout
from vitdemo.models.preprocess import Framing
from vitdemo.views.heads import HeadsChoice


@dataclass(frozen=True)
class InsideHeadChoice(HeadsChoice):
    layer: int = 0
    head: int = 0

    def on(self, photo: TracedPhoto) -> "InsideHeadChoice":
        """This choice if it was made on this photo, or else the one that `Heads` opens on."""
        attention, query = photo.trace.attention, self.query_in(photo)
        layer, head = self.layer, self.head
        exists = layer in range(len(attention)) and head in range(attention[layer].shape[1])
        if not exists or self.subject != photo.subject:
            layer, head = opening_head(photo.trace, query)
        return InsideHeadChoice(photo.subject, query, layer, head)

    def token_in(self, photo: TracedPhoto) -> int:
        """The query's place in the sequence. A model that pools its patches reads no one token."""
        layout = photo.trace.layout
        if self.query is not None:
            return layout.prefix + self.query
        return 0 if "token" in layout.pooling else layout.prefix + opening_query(photo.trace)


@dataclass(frozen=True)
class InsideHead:
    """The view works the weights out for itself, from these operands."""

    model: str
    choice: InsideHeadChoice  # that it answers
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
    def of(cls, photo: TracedPhoto, choice: InsideHeadChoice, block: BlockSum | None) -> Self:
        traced, layer, head, token = photo.trace, choice.layer, choice.head, choice.token_in(photo)
        operands, weights = traced.operands[layer], traced.attention[layer]
        if operands is None:
            raise InputError(
                f"The attention of {photo.model} is not a plain product of queries and keys, so "
                "its arithmetic cannot be shown."
            )
        bias = None if operands.bias is None else operands.bias.expand_as(weights)[0, head, token]
        return cls(
            model=photo.model,
            choice=choice,
            framing=photo.framing,
            layout=traced.layout,
            sinks=Sinks.of(traced),
            layer=layer,
            head=head,
            heads=weights.shape[1],
            token=token,
            query=operands.query[0, head, token],
            keys=operands.key[0, head],
            values=operands.value[0, head],
            scale=operands.scale,
            bias=bias,
            block=block,
        )
