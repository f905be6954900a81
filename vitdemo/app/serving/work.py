"""The work behind a view or an endpoint, and the messages that it sends.

On ZeroGPU all of this runs in a forked worker. So work is a module-level generator, all that it
is given can be pickled, and all that it leaves behind is in its messages.
"""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any

import spaces

from vitdemo.api.models import ModelRef, choose
from vitdemo.app.serving.visit import Photo
from vitdemo.app.wire import encode
from vitdemo.data.labelled import LabelledSet, open_set
from vitdemo.data.places import BUNDLED
from vitdemo.errors import InputError
from vitdemo.models import catalog
from vitdemo.models.options import NO_OPTIONS, ModelOptions

DEFAULT, OWN = "default", "your model"

Message = dict[str, Any]
# Work yields `Working` as it goes, None where there is no news, and last of all its result.
Work = Generator[Any, None, None]


@dataclass(frozen=True)
class Working:
    """A job's progress, with as much of its result as there is."""

    message: str
    done: float | None = None
    data: Any = None


class Pace(Enum):
    """Work waits only behind work of its own pace."""

    QUICK = 2, 10  # a pass or two through a model
    PHOTO = 3, 30  # many passes, on one photo
    SET = 2, 60

    def __init__(self, at_once: int, gpu_seconds: int) -> None:
        self.at_once, self.gpu_seconds = at_once, gpu_seconds


@dataclass
class Ask:
    """What work is given besides the values of its controls, and what it notes on the way."""

    photo: Photo
    device: str | None = None
    local: bool = False  # only then may a visitor name a folder, or a model to download
    own: ModelRef | None = None
    choice: dict[str, Any] = field(default_factory=dict)  # what the widget last sent
    scratch: Path | None = None  # the visitor's own folder, where the work is on her uploads
    kept: Any = None  # JSON that the server keeps for this visitor, from one run to the next

    notices: list[str] = field(default_factory=list, init=False)  # shown above the result
    stamps: dict[str, str] = field(default_factory=dict, init=False)  # of the models it used
    repeatable: bool = True  # whether the same request would give the same result
    lasting: bool = True  # and would in another process

    def load(
        self, name: str, kind: catalog.Kind, given: ModelOptions = NO_OPTIONS
    ) -> Generator[Working, None, ModelRef]:
        """Says what is loading, and returns the model's reference."""
        default, repeatable = name in (DEFAULT, "", None), self.repeatable
        self.repeatable = False  # unless it loads
        if name == OWN:
            if self.own is None:
                raise InputError('Audit a model under "Your model" first, or start with --model.')
            ref = self.own if given == NO_OPTIONS else replace(self.own, options=given)
        elif default or self.local or name in catalog.CATALOG:
            title = f"the default {kind}" if default else name
            yield Working(f"Loading {title}. First use downloads it.")
            ref = choose(None if default else name.strip(), kind, self.device, given)
        else:
            raise InputError("That model is not offered here.")
        self.repeatable = repeatable
        self.lasting &= name != OWN and ref.name in catalog.CATALOG
        if ref.name in catalog.CATALOG:  # a stand-in's result holds only until the default is there
            used = {ref.name, catalog.DEFAULTS[kind][0] if default else ref.name}
            self.stamps |= {each: catalog.stamp(each) for each in used}
        self.notices.extend(ref.notices)
        return ref

    def reads(self, source: str) -> str:
        """Notes that the result rests on this set, whose files may change."""
        self.repeatable &= source == BUNDLED
        return source

    def open_set(self, source: str) -> LabelledSet:
        return open_set(self.reads(source))


@dataclass(frozen=True)
class Request:
    work: Callable[..., Work]  # called as work(ask, *values)
    ask: Ask
    values: tuple[Any, ...]
    pace: Pace
    gpu_seconds: int


def failure(error: Exception) -> Message:
    if isinstance(error, InputError):
        return {"status": "error", "message": str(error)}
    logging.getLogger(__name__).exception("A view failed")
    return {"status": "error", "message": f"This failed: {type(error).__name__}. See the log."}


@spaces.GPU(duration=lambda request: request.gpu_seconds)
def messages(request: Request) -> Iterator[Message | None]:
    """Each message holds the whole result so far, so any but the last can be missed."""
    ask, data = request.ask, None

    def message(**status: Any) -> Message:
        return status | {"data": data, "notices": list(ask.notices), "kept": ask.kept}

    try:
        with closing(request.work(ask, *request.values)) as work:
            for step in work:
                if isinstance(step, Working):
                    data = data if step.data is None else encode(step.data)
                    yield message(status="working", message=step.message, done=step.done)
                else:
                    data = data if step is None else encode(step)
                    yield None
    except Exception as error:
        yield message(**failure(error))
    else:
        holds = {"stamps": ask.stamps, "lasting": ask.lasting} if ask.repeatable else None
        yield message(status="done", holds=holds)
