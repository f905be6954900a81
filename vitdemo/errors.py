"""The errors that are the user's to fix, and so are shown without a traceback."""

from collections.abc import Iterable

from vitdemo.caller import setting


class InputError(ValueError):
    """A file, name or setting cannot be used. The message is one line and names the cause."""


class ModelUnavailable(InputError):
    """A model's weights could not be downloaded."""


def some_of(names: Iterable[object], most: int = 5) -> str:
    """The first few names for a message, with a count of the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def first_line(error: BaseException) -> str:
    """Another library's error, short enough for ours."""
    return str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__


def check_range(name: str, value: float, least: float, most: float = float("inf")) -> None:
    if not least <= value <= most:
        span = f"at least {least:,}" if most == float("inf") else f"from {least:,} to {most:,}"
        raise InputError(f"{setting(name)} must be {span}, and not {value}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (listed := list(choices)):
        raise InputError(f'{setting(name)} cannot be "{value}". Choose from {", ".join(listed)}.')
