"""A request, and the running of its work.

On ZeroGPU that happens in a forked worker. So work is a module-level generator, all that it is
given can be pickled, and all that it leaves behind is in its replies.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import spaces
from spaces.config import Config

from vitdemo.api.models import forget
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.replies import Progress, Reply, Work, explained
from vitdemo.caller import called_from
from vitdemo.data.images import SCALED
from vitdemo.views.wire import Json, Update, encode

Replies = Generator[Reply | None, None, None]


@dataclass(frozen=True)
class Request:
    work: Callable[..., Work[Any]]  # called as work(context, **arguments)
    context: Context
    arguments: dict[str, Any]
    queue: Queue
    gpu_seconds: int


def replies(request: Request) -> Replies:
    """Each holds the whole result so far, so any but the last can be missed.

    Work yields before it first uses a model. So on ZeroGPU its first step is tried here, and work
    that has nothing to do, or refuses its input, books no GPU.
    """
    if not (Config.zero_gpu and request.gpu_seconds):
        yield from _replies(request)
        return
    with closing(_replies(replace(request, context=replace(request.context)))) as trial:
        first = next(trial)
    if first and first.is_last:
        yield first
    else:
        yield from _on_a_gpu(request)


@spaces.GPU(duration=lambda request: min(request.gpu_seconds, request.queue.gpu_seconds))
def _on_a_gpu(request: Request) -> Replies:
    try:
        yield from _replies(request)
    finally:
        if scratch := request.context.scratch:  # the worker may live on, out of the server's reach
            for place in (*request.context.uploads, scratch):
                forget(place)


def _replies(request: Request) -> Replies:
    context, message = request.context, None

    if scaled := context.photo.image.info.get(SCALED):
        context.notices.append(scaled)

    def reply(update: Update) -> Reply:
        text, *notices = context.without_paths([update.text, *dict.fromkeys(context.notices)])
        shown = replace(update, message=message, text=text, notices=tuple(notices))
        return Reply(
            shown,
            context.saved,
            typed_models=dict(context.typed_models),
            new_models=dict(context.new_models),
        )

    def encoded(result: object) -> Json:
        return message if result is None else context.without_paths(encode(result))

    try:
        with called_from("page"), closing(request.work(context, **request.arguments)) as work:
            for step in work:
                if isinstance(step, Progress):
                    message = encoded(step.message)
                    yield reply(Update("working", text=step.text, done=step.done))
                else:
                    message = encoded(step)
                    yield None
    except Exception as error:
        yield reply(Update("error", text=explained(error)))
    else:
        yield replace(reply(Update("done")), validity=context.validity)
