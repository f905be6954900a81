"""What an attack on a set reports about each image."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from vitdemo.errors import InputError

Attack = Literal["pgd", "fgsm", "noise"]
LADDER = (0.0, *(2.0**power for power in range(-5, 5)))


@dataclass(frozen=True)
class Outcome:
    target: int
    # The class predicted at each rung, the clean image first. None is a rung not yet settled.
    predictions: tuple[int | None, ...]
    gradients: int = 0
    dead_gradients: int = 0  # those that were zero in every pixel
    budget_used: float = 0.0  # the largest measured distance, as a share of its epsilon
    beaten_by: tuple[Attack, ...] = ()  # what broke it at a rung where PGD had not

    @property
    def breaking_rung(self) -> int | None:
        wrong = (i for i, p in enumerate(self.predictions) if p is not None and p != self.target)
        return next(wrong, None)


def parse_ladder(text: str) -> tuple[float, ...]:
    """Epsilons typed as in "1/4, 0.5, 1": in rising order, after the clean rung 0."""
    advice = 'Give epsilons in 255ths, from 0 to 255, as in "0.5,1,4"'
    if "/255" in text:
        raise InputError(f'{advice}: leave out the "/255".')
    try:
        epsilons = {float(Fraction(part)) for part in text.split(",") if part.strip()}
    except (ValueError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f'{advice}, not "{text}".') from error
    if not any(epsilons) or not all(0 <= epsilon <= 255 for epsilon in epsilons):
        raise InputError(f'{advice}, not "{text}".')
    return tuple(sorted({0.0, *epsilons}))
