"""The errors that are the user's to fix, and so are shown without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """A file, name or setting cannot be used. The message is one line and names the cause."""


class ModelUnavailable(InputError):
    """A model's weights could not be downloaded."""


def some_of(names: Iterable[object], most: int = 5) -> str:
    """The first few names for a message, with a count of the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
