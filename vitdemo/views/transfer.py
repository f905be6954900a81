"""Each model's accuracy on the images that were attacked through each model."""

from dataclasses import dataclass
from typing import Self

from vitdemo.attacks import transfer
from vitdemo.attacks.catalog import ATTACKS
from vitdemo.evaluation.robustness import CurvePoint, transfer_curves
from vitdemo.views.epsilon import Stops


@dataclass(frozen=True)
class Transfer:
    models: tuple[str, ...]
    attack: str
    stops: Stops
    count: int
    curves: list[list[list[CurvePoint]]]  # by the model that was attacked, and the one that scored

    @classmethod
    def of(cls, result: transfer.Transfer) -> Self:
        settings = result.plans[0].settings
        return cls(
            models=tuple(plan.model.name for plan in result.plans),
            attack=ATTACKS[settings.attack].title,
            stops=Stops.of(result.epsilons, settings.norm),
            count=result.count,
            curves=transfer_curves(result),
        )


@dataclass(frozen=True)
class TransferChoice:
    wanted: bool = False
