"""What decides an attack's outcome, besides the model and the images."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, Self

from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.norms import NORMS, Norm
from vitdemo.errors import InputError, check_choice, check_range

Resolution = Literal["native", "model"]
DOUBLINGS = 9  # between the smallest default epsilon and the largest
FINE = 8  # stops to a doubling, on the page
THOROUGH: dict[str, Any] = {"restarts": 2, "rivals": 9, "queries": 10_000}


def stops(norm: str = "linf", to_a_doubling: int = 1) -> tuple[float, ...]:
    """0, then rising by equal factors to the norm's usual largest epsilon."""
    check_choice("norm", norm, NORMS)
    below = range(DOUBLINGS * to_a_doubling, -1, -1)
    return (0.0, *(NORMS[norm].usual * 2.0 ** (-count / to_a_doubling) for count in below))


EPSILONS = stops()


@dataclass(frozen=True)
class AttackSettings:
    attack: str = DEFAULT_ATTACK
    epsilons: tuple[float, ...] = EPSILONS  # rising, from 0
    norm: str = "linf"
    resolution: Resolution | None = None  # by default native, if the images are the smaller
    steps: int = 10  # at most, for each epsilon that is tried
    step_size: float = 1.0  # of the first step, as a share of epsilon; later ones shrink
    restarts: int = 0  # further tries from random starts, at the largest epsilon that held
    rivals: int = 0  # the likeliest other classes, each of which is aimed at there too
    queries: int = 0  # at most, for a search there that needs no gradient
    stops_early: bool = True  # leave an epsilon once the margin is out of reach
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("attack", self.attack, ATTACKS)
        check_choice("norm", self.norm, NORMS)
        check_choice("resolution", self.resolution or "native", ("native", "model"))
        check_range("steps", self.steps, 1)
        check_range("step_size", self.step_size, 0.001, 2)
        check_range("restarts", self.restarts, 0)

    @property
    def tries_harder(self) -> bool:
        """Whether an epsilon that held in the sweep is attacked again."""
        return bool(self.restarts or self.rivals or self.queries)

    @property
    def coarse(self) -> list[int]:
        """The indices of epsilons that lie a doubling or more apart. They are settled first."""
        chosen = [len(self.epsilons) - 1]
        for index in range(chosen[0] - 1, 0, -1):
            if self.epsilons[index] <= 0.501 * self.epsilons[chosen[-1]]:
                chosen.append(index)
        return chosen[::-1]

    @property
    def coarse_first(self) -> list[int]:
        """The indices of all epsilons but 0."""
        return list(dict.fromkeys([*self.coarse, *range(1, len(self.epsilons))]))

    @classmethod
    def of(
        cls,
        *,
        thorough: bool = False,
        norm: str = "linf",
        epsilons: str | float | Iterable[float] | None = None,
        **chosen: Any,
    ) -> Self:
        """`thorough` changes the defaults. A setting that is given, and not None, stands."""
        usual = stops(norm)
        chosen["epsilons"] = usual if epsilons is None else parse_epsilons(epsilons, NORMS[norm])
        given = {name: value for name, value in chosen.items() if value is not None}
        return cls(norm=norm, **(THOROUGH if thorough else {}) | given)


def parse_epsilons(given: str | float | Iterable[float], norm: Norm) -> tuple[float, ...]:
    """From numbers, or from text such as "1/4, 0.5, 1": in rising order, after 0."""
    advice = f'Give epsilons {norm.unit_name}, from 0 to {norm.most}, as in "0.5,1,4"'
    try:
        if not isinstance(given, str):
            epsilons = set(map(float, given if isinstance(given, Iterable) else [given]))
        elif norm.suffix and norm.suffix in given:
            raise InputError(f'{advice}: leave out the "{norm.suffix}".')
        else:
            epsilons = {float(Fraction(part)) for part in given.split(",") if part.strip()}
    except InputError:
        raise
    except (ValueError, TypeError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f'{advice}, not "{given}".') from error
    if not any(epsilons) or not all(0 <= epsilon <= norm.most for epsilon in epsilons):
        raise InputError(f'{advice}, not "{given}".')
    return tuple(sorted({0.0, *epsilons}))
