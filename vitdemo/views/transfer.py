"""Each model's accuracy on the images that were attacked through each model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from vitdemo.attacks import transfer
from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.plan import Plan
from vitdemo.evaluation.robustness import CurvePoint, transfer_curves
from vitdemo.views.epsilon import Stops
from vitdemo.views.robustness import CurveChoice, defence_title

Matrix = list[list[CurvePoint]]  # at one epsilon: by the attacked model, and the one that scored


@dataclass(frozen=True)
class Transfer:
    models: tuple[str, ...]
    attack: str
    defence: str | None
    stops: Stops
    count: int
    curves: list[list[list[CurvePoint]]]  # by both models, with the stops that were scored

    @classmethod
    def of(cls, result: transfer.Transfer) -> Self:
        return cls._of(result.plans, result.epsilons, transfer_curves(result))

    @classmethod
    def of_scored(cls, plans: Sequence[Plan], scored: Mapping[int, Matrix]) -> Self:
        """From the matrices of some of the plans' epsilons, by their indices."""
        matrices, places = [scored[index] for index in sorted(scored)], range(len(plans))
        curves = [[[each[row][column] for each in matrices] for column in places] for row in places]
        return cls._of(plans, plans[0].settings.epsilons, curves)

    @classmethod
    def _of(
        cls, plans: Sequence[Plan], epsilons: Sequence[float], curves: list[list[list[CurvePoint]]]
    ) -> Self:
        settings = plans[0].settings
        return cls(
            models=tuple(plan.model.name for plan in plans),
            attack=ATTACKS[settings.attack].title,
            defence=defence_title(settings.defence),
            stops=Stops.of(epsilons, settings.norm),
            count=len(plans[0].items),
            curves=curves,
        )


@dataclass(frozen=True)
class TransferChoice:
    curve: CurveChoice | None = None  # the card's. None until the visitor asks for transfer
    epsilon: float | None = None  # where the slider rests
