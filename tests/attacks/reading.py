"""Counts the calls that would make the host wait for a GPU."""

import torch
from torch.overrides import TorchFunctionMode

READS = {"item", "tolist", "numpy", "cpu", "nonzero", "__bool__", "__int__", "__float__"}
INDEXING = {"__getitem__", "__setitem__"}


class HostReads(TorchFunctionMode):
    """Indexing by a mask is a read too, since its result's shape depends on the values."""

    def __init__(self):
        super().__init__()
        self.count = 0
        self.gradient_batches = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = getattr(func, "__name__", "")
        if name in READS or (name in INDEXING and _has_a_mask(args[1])):
            self.count += 1
        if func is torch.autograd.grad:
            self.gradient_batches += 1
        return func(*args, **(kwargs or {}))


def _has_a_mask(index):
    parts = index if isinstance(index, tuple) else (index,)
    return any(isinstance(part, torch.Tensor) and part.dtype is torch.bool for part in parts)
