"""Samples that keep the proportions of a set's classes."""

import heapq
import random
from collections import defaultdict
from collections.abc import Sequence


def proportional_order(labels: Sequence[str], seed: int) -> list[int]:
    """A random order of the indices, in which every prefix has the classes' proportions.

    Each class is shuffled. Then the two shortest lists are interleaved, until one is left. So a
    class's count in a prefix is its share, rounded up or down, and rare classes keep their share
    as a group too. Every image is equally likely to be in a prefix, so a score is unbiased.
    """
    dice = random.Random(seed)
    by_class = defaultdict(list)
    for index in dice.sample(range(len(labels)), len(labels)):
        by_class[labels[index]].append(index)
    lists = [(len(indices), indices) for indices in by_class.values()]
    heapq.heapify(lists)
    while len(lists) > 1:
        _, first = heapq.heappop(lists)
        _, second = heapq.heappop(lists)
        both = _interleaved(first, second, dice)
        heapq.heappush(lists, (len(both), both))
    return lists[0][1] if lists else []


def _interleaved(first: list[int], second: list[int], dice: random.Random) -> list[int]:
    """Systematic sampling: the first list is spread evenly, from a random start."""
    total = len(first) + len(second)
    start = dice.randrange(total)
    from_first, from_second = iter(first), iter(second)
    return [
        next(from_first if (start + step * len(first)) % total < len(first) else from_second)
        for step in range(total)
    ]
