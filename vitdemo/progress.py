"""What a tab or a command asks for.

A job is a module-level generator from picklable arguments to picklable partial results, each
more complete than the last. Closing the generator stops the work.
"""

from collections import deque
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def finish(job: Iterable[T]) -> T:
    """Runs a job to its end, and returns its last result."""
    return deque(job, maxlen=1)[0]
