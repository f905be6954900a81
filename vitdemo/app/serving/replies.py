"""What work yields, and the replies that the server makes of it."""

import logging
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field, replace
from typing import Generic, Self, TypeVar

from vitdemo.api.cache import key_of
from vitdemo.api.models import ModelRef
from vitdemo.errors import InputError
from vitdemo.models import catalog
from vitdemo.models.loading import file_stamp
from vitdemo.views.wire import Json, Update

Message = TypeVar("Message")


@dataclass(frozen=True)
class Progress(Generic[Message]):
    text: str
    done: float | None = None
    message: Message | None = None  # as much of the result as there is, if there is more


# Work yields its progress, None where it may be stopped but has no news, and maybe last its result.
Work = Generator[Progress[Message] | Message | None, None, None]


@dataclass(frozen=True)
class Validity:
    """How long a result holds: until the files of a model that it used change."""

    stamps: dict[str, str] = field(default_factory=dict)
    public: bool = True  # whether it used catalog models alone

    def resting_on(self, names: Iterable[str], *, public: bool) -> Self:
        stamps = {name: _stamp(name) for name in names} | self.stamps
        return replace(self, stamps=stamps, public=self.public and public)

    def holds(self) -> bool:
        return all(_stamp(name) == then for name, then in self.stamps.items())


def _stamp(name: str) -> str:
    return key_of((file_stamp(name), name in catalog.CATALOG and catalog.stamp(name)))


@dataclass(frozen=True)
class OwnModel:
    """A model that a visitor uploaded, trained or gave her own settings."""

    ref: ModelRef
    data: str | None = None  # the set that it brings along, as a picker's value


@dataclass(frozen=True)
class Reply:
    """A browser gets the update. The rest stays on the server."""

    update: Update
    saved: Json = None
    validity: Validity | None = None  # set on a finished reply that may be served again
    # What her pickers are to offer from now on, by its value in them.
    typed_models: dict[str, catalog.Kind] = field(default_factory=dict)
    new_models: dict[str, OwnModel] = field(default_factory=dict)

    @property
    def is_last(self) -> bool:
        return self.update.status != "working"

    def failed(self, text: str) -> Self:
        return replace(self, update=replace(self.update, status="error", text=text))


def explained(error: Exception) -> str:
    """What a visitor is told. A fault of ours goes to the log instead."""
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger(__name__).error("A view failed", exc_info=error)
    return f"This failed: {type(error).__name__}. See the log."
