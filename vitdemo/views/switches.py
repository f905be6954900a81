"""What each head gives to a class, and the prediction and rollout with some heads off."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.ablation import Ablation, AblationPoint
from vitdemo.explanations.focused_rollout import focused_rollout
from vitdemo.explanations.sinks import Sinks
from vitdemo.explanations.trace import Head
from vitdemo.models.predictions import Prediction
from vitdemo.models.preprocess import Framing


@dataclass(frozen=True)
class SwitchesChoice:
    subject: str = ""
    off: tuple[Head, ...] = ()

    def on(self, subject: str) -> tuple[Head, ...]:
        """Another photo or model starts with all its heads on."""
        return self.off if self.subject == subject else ()


@dataclass(frozen=True)
class Switches:
    model: str
    subject: str
    framing: Framing
    unfamiliar: bool
    target: int
    label: str
    effects: Float[Tensor, "layers heads"]  # with all heads on
    before: float  # the class's probability with all heads on
    curve: tuple[AblationPoint, ...]  # as much of it as there is

    # The rest is with these heads off.
    off: tuple[Head, ...]
    after: float
    top: tuple[Prediction, ...]
    rollout: Float[Tensor, "rows columns"]
    sinks: Sinks

    @classmethod
    def of(cls, ablation: Ablation) -> Self:
        photo = ablation.photo
        return cls(
            model=photo.model,
            subject=photo.subject,
            framing=photo.framing,
            unfamiliar=photo.unfamiliar,
            target=ablation.target,
            label=ablation.label,
            effects=ablation.effects,
            before=ablation.before,
            curve=ablation.curve,
            off=tuple(sorted(photo.trace.heads_off)),
            after=ablation.after,
            top=photo.top,
            rollout=focused_rollout(photo.trace),
            sinks=Sinks.of(photo.trace),
        )
