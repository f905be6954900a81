"""PGD's steps, with the model shown only what a file can hold."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from vitdemo.attacks.defences import straight_through
from vitdemo.attacks.fooling.png import rounded
from vitdemo.attacks.pgd import PerImage, Threat, pgd
from vitdemo.models.preprocess import Pixels

Seen = TypeVar("Seen")


def pgd_in_8_bits(
    measure: Callable[[Pixels], tuple[PerImage, Seen]],
    clean: Pixels,
    threat: Threat,
    step_sizes: Iterable[float],
    *,
    momentum: float,
    start: Pixels | None = None,
    to_8_bits: Callable[[Pixels], Pixels] = rounded,
) -> Iterator[Seen]:
    """What `measure` saw of each image, beginning with the start. It also gives the loss.

    So one forward pass serves both the verdict on an image and the step away from it.
    """
    seen: list[Seen] = []

    def loss(pixels: Pixels) -> PerImage:
        value, found = measure(straight_through(to_8_bits(pixels.detach()), pixels))
        seen.append(found)
        return value

    for _ in pgd(loss, clean, threat, step_sizes, start=start, momentum=momentum):
        yield seen.pop()


def harmonic_steps(count: int, first: float, halved_at: int) -> list[float]:
    """They shrink from the start, as most attacks end long before their last step."""
    return [first / (1 + number / halved_at) for number in range(count)]
