"""True float32 on CUDA."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_PRECISION = threading.RLock()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """CUDA may round float32 to TF32's ten bits, which is coarser than a small attack."""
    if device.type != "cuda":
        yield
        return
    switches = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)  # type: ignore[attr-defined]
    with _PRECISION:  # the switches belong to the process
        before = [switch.fp32_precision for switch in switches]
        try:
            for switch in switches:
                switch.fp32_precision = "ieee"
            yield
        finally:
            for switch, precision in zip(switches, before, strict=True):
                switch.fp32_precision = precision
