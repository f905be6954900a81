"""A request, and the running of its work.

On ZeroGPU that happens in a forked worker. So work is a module-level generator, all that it is
given can be pickled, and all that it leaves behind is in its replies.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import spaces

from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress, Reply, Work, explained
from vitdemo.caller import called_from
from vitdemo.data.images import SCALED
from vitdemo.notices import About, Notice
from vitdemo.views.wire import Update, encode

MAX_GPU_SECONDS = 80  # ZeroGPU counts 1.5 times this against an anonymous visitor's 120 s a day


class Queue(Enum):
    """Work waits only behind work in its own queue."""

    QUICK = 2, 10  # a pass or two through a model
    PHOTO = 3, 30  # many passes, on one photo
    SET = 2, 60

    def __init__(self, at_once: int, gpu_seconds: int) -> None:
        self.at_once, self.gpu_seconds = at_once, gpu_seconds


@dataclass(frozen=True)
class Request:
    work: Callable[..., Work[Any]]  # called as work(context, **arguments)
    context: Context
    arguments: dict[str, Any]
    queue: Queue
    gpu_seconds: int


@spaces.GPU(duration=lambda request: min(request.gpu_seconds, MAX_GPU_SECONDS))
def replies(request: Request) -> Iterator[Reply | None]:
    """Each holds the whole result so far, so any but the last can be missed."""
    context, message = request.context, None

    if scaled := context.photo.image.info.get(SCALED):
        context.notices.append(Notice(About.DATA, scaled))

    def reply(update: Update) -> Reply:
        notices = tuple(dict.fromkeys(context.notices))
        return Reply(replace(update, message=message, notices=notices), context.saved)

    try:
        with called_from("page"), closing(request.work(context, **request.arguments)) as work:
            for step in work:
                if isinstance(step, Progress):
                    message = message if step.message is None else encode(step.message)
                    yield reply(Update("working", text=step.text, done=step.done))
                else:
                    message = message if step is None else encode(step)
                    yield None
    except Exception as error:
        yield reply(Update("error", text=explained(error)))
    else:
        yield replace(reply(Update("done")), validity=context.validity)
