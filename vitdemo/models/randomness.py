"""Models whose output changes from one pass to the next, as a randomised defence's does."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

EXTRA_PASSES = 12  # a fair coin, such as a random flip, hides from these once in 4,096 times
ROUNDING = 1e-6  # of the largest output. Some GPU kernels add in no fixed order


@contextmanager
def same_draws(device: torch.device, seed: int = 0) -> Iterator[None]:
    """Inside, the usual random generators start from `seed`. Afterwards they are as they were."""
    accelerators = [] if device.type == "cpu" else [device]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(accelerators, device_type=device.type):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if accelerators:
            torch.get_device_module(device).manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def generator_states(device: torch.device) -> tuple[object, ...]:
    """These change whenever a random number is drawn in one of the usual ways."""
    _, numpy_key, numpy_position, *_ = np.random.get_state()
    states = [torch.get_rng_state()]
    if device.type != "cpu":
        states.append(torch.get_device_module(device).get_rng_state(device))
    torch_states = [state.numpy().tobytes() for state in states]
    return random.getstate(), np.asarray(numpy_key).tobytes(), numpy_position, *torch_states


def varies(run: Callable[[], Tensor], first: Tensor, passes: int = EXTRA_PASSES) -> bool:
    """Whether one of some more passes gives another result than the `first`."""
    tolerance = ROUNDING * float(first.nan_to_num(0, 0, 0).abs().max())
    return any(
        not torch.allclose(run(), first, rtol=0, atol=tolerance, equal_nan=True)
        for _ in range(passes)
    )
