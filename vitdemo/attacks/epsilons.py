"""Epsilons: the default ones, and those that people type."""

import math
from collections.abc import Iterable
from fractions import Fraction

from vitdemo.attacks.norms import LINF, NORMS, Norm, written
from vitdemo.data.images import LEVELS
from vitdemo.errors import InputError, check_choice, some_of
from vitdemo.notices import About, Notice

Epsilons = str | float | Iterable[str | float]

DOUBLINGS = 9  # between the smallest default epsilon and the largest
FINE = 8  # epsilons to a doubling, on the page
MOST_EPSILONS = 500
# In 255ths, a list that ends below the first or starts below the second does next to nothing.
SUSPICIOUS_LARGEST = 0.1
SUSPICIOUS_SMALLEST = 0.005


def stops(norm: str = "linf", to_a_doubling: int = 1) -> tuple[float, ...]:
    """The stops of the slider: 0, then rising by equal factors to the norm's usual largest."""
    check_choice("norm", norm, NORMS)
    counts = range(DOUBLINGS * to_a_doubling, -1, -1)
    return (0.0, *(NORMS[norm].usual * 2.0 ** (-count / to_a_doubling) for count in counts))


EPSILONS = stops()


def parse_epsilons(given: Epsilons, norm: Norm) -> tuple[float, ...]:
    """From numbers, or from text such as "1/4, 0.5, 8/255": in rising order, after 0.

    Other libraries measure L-infinity on pixels in [0, 1]. A number that can only be meant that
    way, as 8/255 is, is converted. For one that may be meant either way, such as 0.03, it asks.
    """
    with_unit, bare = _read(given, norm)
    if norm is LINF and _are_divided_by_255(bare):
        bare = _in_255ths(bare)
    elif norm is LINF and not with_unit:
        _refuse_ambiguous(bare)
    epsilons = {*with_unit, *bare}
    if not epsilons or not all(0 < epsilon <= norm.most for epsilon in epsilons):
        raise _refusal(given, norm)
    return (0.0, *sorted(epsilons))


def epsilon_notices(given: Epsilons | None, norm: Norm) -> list[Notice]:
    """Says so where `parse_epsilons` converts."""
    if given is None or norm is not LINF:
        return []
    _, bare = _read(given, norm)
    if not _are_divided_by_255(bare):
        return []
    meant = some_of(map(LINF.text, _in_255ths(bare)))
    sentence = f"{some_of(map(written, bare))} was read as {meant}. Epsilons here are in 255ths."
    return [Notice(About.METHOD, sentence)]


def _read(given: Epsilons, norm: Norm) -> tuple[list[float], list[float]]:
    """Those that were typed with the norm's unit, and those without. Zeros are left out."""
    with_unit: list[float] = []
    bare: list[float] = []
    for count, part in enumerate(_parts(given), 1):
        if count > MOST_EPSILONS:
            raise InputError(f"Give at most {MOST_EPSILONS} epsilons.")
        try:
            if not isinstance(part, str):
                bare.append(float(part))
            elif norm.suffix and part.endswith(norm.suffix):
                with_unit.append(_number(part.removesuffix(norm.suffix)))
            else:
                bare.append(_number(part))
        except (ValueError, TypeError, ZeroDivisionError, OverflowError) as error:
            raise _refusal(given, norm) from error
    if not all(map(math.isfinite, bare)):
        raise _refusal(given, norm)
    return list(filter(None, with_unit)), list(filter(None, bare))


def _parts(given: Epsilons) -> Iterable[str | float]:
    if isinstance(given, str):
        parts = (part.replace(" /", "/").replace("/ ", "/").strip() for part in given.split(","))
        return filter(None, parts)
    is_scalar = not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0
    return [given] if is_scalar else given  # type: ignore[list-item, return-value]


def _number(text: str) -> float:
    return float(Fraction(text)) if "/" in text else float(text)


def _in_255ths(epsilons: list[float]) -> list[float]:
    return [round(epsilon * LEVELS, 4) for epsilon in epsilons]


def _are_divided_by_255(epsilons: list[float]) -> bool:
    """Whether they are endless decimals, as 0.0313725… is, which 255 turns into short ones."""

    def is_short(number: float) -> bool:
        return math.isclose(number, round(number, 2), rel_tol=1e-6) or _is_dyadic(number)

    return all(is_short(epsilon * LEVELS) and epsilon <= 1 for epsilon in epsilons) and any(
        not _is_plain(epsilon) and epsilon < 0.3 for epsilon in epsilons
    )


def _is_plain(number: float) -> bool:
    """As a person would type it."""
    return math.isclose(number, float(f"{number:.3g}"), rel_tol=1e-6) or _is_dyadic(number)


def _is_dyadic(number: float) -> bool:
    """Whether it is a whole number of 256ths, as the default epsilons are."""
    return math.isclose(256 * number, round(256 * number), rel_tol=1e-6)


def _refuse_ambiguous(epsilons: list[float]) -> None:
    if not epsilons or min(epsilons) < 0 or max(epsilons) > 1 or all(map(_is_dyadic, epsilons)):
        return
    if max(epsilons) <= SUSPICIOUS_LARGEST or min(epsilons) < SUSPICIOUS_SMALLEST:
        as_pixels = ",".join(written(epsilon * LEVELS) for epsilon in epsilons)
        as_levels = ",".join(map(LINF.text, epsilons))
        raise InputError(
            f"Epsilons are in 255ths, but {some_of(map(written, epsilons))} may be meant on "
            f'pixels in [0, 1]. If so, give "{as_pixels}". If not, give "{as_levels}".'
        )


def _refusal(given: Epsilons, norm: Norm) -> InputError:
    return InputError(
        f'Give epsilons {norm.unit_name}, from 0 to {norm.most}, as in "0.5,1,4", '
        f'not "{str(given)[:200]}".'
    )
