"""What decides an attack's outcome, besides the model and the images."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, Self

from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.norms import NORMS
from vitdemo.data.images import LEVELS
from vitdemo.errors import InputError, check_choice, check_range

Resolution = Literal["native", "model"]
EPSILONS = (0.0, *(2.0**power for power in range(-5, 5)))
THOROUGH: dict[str, Any] = {"steps": 50, "restarts": 3, "stops_early": False}


@dataclass(frozen=True)
class AttackSettings:
    attack: str = DEFAULT_ATTACK
    epsilons: tuple[float, ...] = EPSILONS  # rising, from 0
    norm: str = "linf"
    resolution: Resolution | None = None  # by default native, if the images are the smaller
    steps: int = 10  # at most, for each epsilon that is tried
    step_size: float = 1.0  # of the first step, as a share of epsilon; later ones shrink
    restarts: int = 0  # further tries from random starts, at the largest epsilon that held
    stops_early: bool = True  # leave an epsilon once the margin is out of reach
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("attack", self.attack, ATTACKS)
        check_choice("norm", self.norm, NORMS)
        check_choice("resolution", self.resolution or "native", ("native", "model"))
        check_range("steps", self.steps, 1)
        check_range("step_size", self.step_size, 0.001, 2)
        check_range("restarts", self.restarts, 0)

    @classmethod
    def of(
        cls,
        *,
        thorough: bool = False,
        epsilons: str | float | Iterable[float] | None = None,
        **chosen: Any,
    ) -> Self:
        """`thorough` changes the defaults. A setting that is given, and not None, stands."""
        chosen["epsilons"] = None if epsilons is None else parse_epsilons(epsilons)
        given = {name: value for name, value in chosen.items() if value is not None}
        return cls(**(THOROUGH if thorough else {}) | given)


def parse_epsilons(given: str | float | Iterable[float]) -> tuple[float, ...]:
    """From numbers, or from text such as "1/4, 0.5, 1": in rising order, after 0."""
    advice = f'Give epsilons in 255ths, from 0 to {LEVELS}, as in "0.5,1,4"'
    try:
        if not isinstance(given, str):
            epsilons = set(map(float, given if isinstance(given, Iterable) else [given]))
        elif "/255" in given:
            raise InputError(f'{advice}: leave out the "/255".')
        else:
            epsilons = {float(Fraction(part)) for part in given.split(",") if part.strip()}
    except InputError:
        raise
    except (ValueError, TypeError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f'{advice}, not "{given}".') from error
    if not any(epsilons) or not all(0 <= epsilon <= LEVELS for epsilon in epsilons):
        raise InputError(f'{advice}, not "{given}".')
    return tuple(sorted({0.0, *epsilons}))
