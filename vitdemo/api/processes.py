"""Sharing a set between the processes of `accelerate launch` or `torchrun`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from vitdemo.api.inputs import ModelKeywords
from vitdemo.caller import CALLER
from vitdemo.data.captioned import CaptionedSet
from vitdemo.data.labelled import LabelledSet
from vitdemo.models.hardware import pick_device

T = TypeVar("T")
Set = TypeVar("Set", LabelledSet, CaptionedSet)


class Processes:
    """This process among its peers, with its own device put into the model's `keywords`.

    Only a command shares its work: a script may call a verb in one of its processes alone.
    """

    def __init__(self, keywords: ModelKeywords) -> None:
        self.rank, self.size = 0, 1
        if CALLER.get() == "command" and int(os.environ.get("WORLD_SIZE", "1")) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=pick_device(keywords.get("device")).type == "cpu")
            self.rank, self.size = state.process_index, state.num_processes
            keywords["device"] = str(state.device)

    def share(self, items: Sequence[T]) -> tuple[T, ...]:
        return tuple(items[self.rank :: self.size])

    def share_of(self, data: Set) -> Set:
        """Only the first process reports the files that were not found."""
        if self.rank and isinstance(data, LabelledSet):
            data = replace(data, unlabelled=())
        missing = () if self.rank else data.missing
        return replace(data, examples=self.share(data.examples), missing=missing)

    def gather(self, result: T) -> list[T]:
        """Every process's result, by rank."""
        if self.size == 1:
            return [result]
        from accelerate.utils import gather_object

        return gather_object([result])
