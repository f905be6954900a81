"""Results go to stdout, and everything else to stderr. Of several processes, the first speaks."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")


def _is_first() -> bool:
    return os.environ.get("RANK", "0") == "0"


def say(message: str, *, passing: bool = False) -> None:
    """On a terminal, the next message overwrites a passing one."""
    if _is_first():
        erase = "\x1b[K" if sys.stderr.isatty() else ""
        print(
            message, end=erase + ("\r" if passing and erase else "\n"), file=sys.stderr, flush=True
        )


def report(result: dict[str, Any], lines: Iterable[str], *, as_json: bool) -> None:
    if _is_first():
        print(json.dumps(result) if as_json else "\n".join(lines))


def followed(job: Iterable[T], title: str, done: Callable[[T], float]) -> T:
    """Runs a job, showing its progress and the time left, and returns its last result."""
    started = shown = time.monotonic()
    first = None  # a resumed job does not start from nothing
    for result in job:
        now = time.monotonic()
        first = first or (now, done(result))
        if (
            now - shown > (0.3 if sys.stderr.isatty() else 30)
            and (share := done(result)) > first[1]
        ):
            left = (now - first[0]) * (1 - share) / (share - first[1])
            times = f"{_clock(now - started)} so far, about {_clock(left)} left"
            say(f"{title}: {share:.0%}, {times}", passing=True)
            shown = now
    if sys.stderr.isatty():
        say("", passing=True)
    return result


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """The first column aligned left, and the others right."""
    cells = [list(map(str, row)) for row in (header, *rows)]
    first, *rest = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], rest)]) for row in cells]
