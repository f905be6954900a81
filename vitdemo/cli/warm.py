"""Getting ready for a lecture."""

from itertools import groupby

from vitdemo.cli import options as shared
from vitdemo.errors import InputError, some_of
from vitdemo.progress import say, with_progress_bar


def warm(device: shared.Device = None) -> None:
    """Download the app's models and compute its examples, for use with no network."""
    from vitdemo.app.launch import build
    from vitdemo.app.warm import example_replies, load_models

    for line in load_models(device):
        say(line)
    failed = []
    page = build(data=None, own=None, device=device, local=True)
    for title, steps in groupby(example_replies(page), lambda step: step[0]):
        _, last = with_progress_bar(steps, title, lambda step: step[1].update.done or 0)
        say(f"{title}: {last.update.text or 'ready.'}")
        if not last.validity:
            failed.append(title)
    if failed:
        raise InputError(f"These views are not ready: {some_of(failed)}.")
