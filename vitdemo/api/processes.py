"""Sharing a set between the processes of `accelerate launch` or `torchrun`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from vitdemo.data.captioned import CaptionedSet
from vitdemo.data.labelled import LabelledSet
from vitdemo.models.hardware import pick_device

T = TypeVar("T")
Set = TypeVar("Set", LabelledSet, CaptionedSet)


class Team:
    """This process among its peers. Started plainly, it is a team of one."""

    def __init__(self, device: str | None) -> None:
        self.rank, self.size, self.device = 0, 1, device
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=pick_device(device).type == "cpu")
            self.rank, self.size = state.process_index, state.num_processes
            self.device = str(state.device)

    def share(self, items: Sequence[T]) -> tuple[T, ...]:
        return tuple(items[self.rank :: self.size])

    def share_of(self, data: Set) -> Set:
        """Only the first process reports the files that were not found."""
        missing = () if self.rank else data.missing
        return replace(data, examples=self.share(data.examples), missing=missing)

    def gather(self, result: T) -> list[T]:
        """Every process's result, by rank."""
        if self.size == 1:
            return [result]
        from accelerate.utils import gather_object

        return gather_object([result])
