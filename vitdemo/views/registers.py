"""Where several models put the attention that they do not need: on sinks, or on registers."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.sinks import Sinks, attention_received
from vitdemo.explanations.traced_photo import TracedPhoto
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class Received:
    model: str
    framing: Framing
    sinks: Sinks
    registers: int
    maps: Float[Tensor, "layers rows columns"]  # each patch's share of a layer's attention
    on_registers: Float[Tensor, " layers"]

    @classmethod
    def of(cls, photo: TracedPhoto) -> Self:
        traced = photo.trace
        layout, received = traced.layout, attention_received(traced)
        return cls(
            model=photo.model,
            framing=photo.framing,
            sinks=Sinks.of(traced),
            registers=layout.registers,
            maps=traced.on_grid(received),
            on_registers=received[:, layout.prefix - layout.registers : layout.prefix].sum(1),
        )


@dataclass(frozen=True)
class Registers:
    models: tuple[Received, ...]
