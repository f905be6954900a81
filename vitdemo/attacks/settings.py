"""What decides an attack's outcome, besides the model and the images."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.defences import parse_defence
from vitdemo.attacks.epsilons import EPSILONS, Epsilons, parse_epsilons, stops
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Effort
from vitdemo.errors import check_choice, check_range

Resolution = Literal["native", "model"]

THOROUGH: dict[str, Any] = {"restarts": 2, "target_classes": 9, "queries": 10_000}
UNASKED_QUERIES = 2_000  # where the attack turns thorough by itself
MOST_STEPS = 1_000
MOST_RESTARTS = 100


@dataclass(frozen=True)
class AttackSettings:
    attack: str = DEFAULT_ATTACK
    epsilons: tuple[float, ...] = EPSILONS  # rising, from 0
    norm: str = "linf"
    resolution: Resolution | None = None  # by default native, if the images are the smaller
    defence: str | None = None  # as in "jpeg:75"
    steps: int = 10  # at most, for each epsilon that is tried
    step_size: float = 1.0  # of the first step, as a share of epsilon; later ones shrink
    stops_early: bool = True  # leave an epsilon once the margin is out of reach
    # These attack each image again, at the largest epsilon that it withstood.
    restarts: int = 0  # from random starts
    target_classes: int = 0  # towards so many of the likeliest other classes
    queries: int = 0  # at most, in a search that needs no gradient
    effort: Effort = Effort.PLAIN  # the attack raises this by itself
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("attack", self.attack, ATTACKS)
        check_choice("norm", self.norm, NORMS)
        check_choice("resolution", self.resolution or "native", ("native", "model"))
        check_range("steps", self.steps, 1, MOST_STEPS)
        check_range("step_size", self.step_size, 0.001, 2)
        check_range("restarts", self.restarts, 0, MOST_RESTARTS)
        if self.defence is not None:
            parse_defence(self.defence)

    @property
    def tries_harder(self) -> bool:
        return bool(self.restarts or self.target_classes or self.queries)

    def at(self, effort: Effort) -> Self:
        """These settings, with all that the effort adds to them."""
        if effort is not Effort.THOROUGH:
            return replace(self, effort=effort)
        return replace(
            self,
            effort=effort,
            restarts=max(self.restarts, THOROUGH["restarts"]),
            target_classes=max(self.target_classes, THOROUGH["target_classes"]),
            queries=max(self.queries, UNASKED_QUERIES),
        )

    @classmethod
    def of(
        cls,
        *,
        thorough: bool = False,
        norm: str = "linf",
        epsilons: Epsilons | None = None,
        **chosen: Any,
    ) -> Self:
        """`thorough` changes the defaults. A setting that is given, and not None, stands."""
        usual = stops(norm)
        parsed = usual if epsilons is None else parse_epsilons(epsilons, NORMS[norm])
        defaults = THOROUGH if thorough else {}
        given = {name: value for name, value in chosen.items() if value is not None}
        return cls(norm=norm, epsilons=parsed, **(defaults | given))
