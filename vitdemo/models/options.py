"""What the user says about a model, where its files do not."""

from dataclasses import dataclass

from vitdemo.errors import InputError

SIZES = range(8, 2049)


@dataclass(frozen=True)
class Given:
    arch: str | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        for name, values in (("mean", self.mean), ("std", self.std)):
            if values is not None and (len(values) != 3 or not all(0 <= v <= 1 for v in values)):
                raise InputError(f'The {name} is one or three numbers from 0 to 1, as in "0.5".')
        if self.std and not all(self.std):
            raise InputError("A std cannot be 0.")
        if self.size is not None and self.size not in SIZES:
            raise InputError(f"The size must be from {SIZES[0]} to {SIZES[-1]} px.")


def typed(arch: str | None, mean: str | None, std: str | None, size: int | str | None) -> Given:
    if isinstance(size, str):
        if size.strip() and not size.strip().isdecimal():
            raise InputError(
                f'The size is a whole number of pixels, as in "224", and not "{size}".'
            )
        size = int(size) if size.strip() else None
    return Given((arch or "").strip() or None, _channels(mean), _channels(std), size)


def _channels(text: str | None) -> tuple[float, ...] | None:
    """As typed or pasted from code: "0.5", "0.485 0.456 0.406" or "[0.485, 0.456, 0.406]"."""
    try:
        numbers = tuple(map(float, (text or "").strip("[]() ").replace(",", " ").split()))
    except ValueError as error:
        raise InputError(f'"{text}" is not one or three numbers, as in "0.5,0.5,0.5".') from error
    return numbers * 3 if len(numbers) == 1 else numbers or None
