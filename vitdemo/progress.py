"""Long work is a generator of ever more complete results, and closing it stops the work.

The app streams those results. These functions run it to its end.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"
LOG_SECONDS = 30  # between redraws, where stderr is a file


def finish(work: Iterable[T]) -> T:
    return deque(work, maxlen=1)[0]


def with_progress_bar(work: Iterable[T], title: str, done: Callable[[T], float]) -> T:
    """The last result. `done` gives the share of the work that lies behind a result."""
    from tqdm.auto import tqdm

    results = iter(work)
    result = next(results)  # bad input is refused before a bar is drawn
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    with tqdm(
        desc=title,
        total=1,
        initial=done(result),
        bar_format=BAR,
        leave=False,
        miniters=0,
        mininterval=0.2 if watched else LOG_SECONDS,
        **({} if is_first_process() else {"disable": True}),
    ) as bar:
        for result in results:
            bar.update(done(result) - bar.n)
    return result


def is_first_process() -> bool:
    """Of the processes under `torchrun`, only the first speaks or writes."""
    return os.environ.get("RANK", "0") == "0"


def say(*lines: str) -> None:
    """To stderr, above any bar."""
    from tqdm import tqdm

    for line in lines if is_first_process() else ():
        tqdm.write(line, file=sys.stderr)
