"""Where a run trains, and whether its model can fit there."""

import os
from collections.abc import Callable

import psutil
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import pick_device

BYTES_A_WEIGHT = 16  # itself, its gradient, and Adam's two moments


def accelerator_on(name: str | None) -> Accelerator:
    """Left alone, Accelerate takes the first GPU. Under a launcher, each process has its own."""
    device = pick_device(name)
    if device.index and "LOCAL_RANK" not in os.environ:
        os.environ["ACCELERATE_TORCH_DEVICE"] = str(device)
    return Accelerator(cpu=device.type == "cpu")


def across_processes(model: nn.Module) -> None:
    """Batch norms that count every process's images. torch's own drops timm's activations."""
    from timm.layers import convert_sync_batchnorm

    for name, part in model.named_children():
        model.add_module(name, convert_sync_batchnorm(part))


def check_fits(build: Callable[[], nn.Module]) -> None:
    with torch.device("meta"):
        count = sum(weights.numel() for weights in build().parameters())
    needed, memory = BYTES_A_WEIGHT * count / 1e9, psutil.virtual_memory().total / 1e9
    if needed > memory:
        raise InputError(
            f"A model of {count:,} weights needs {needed:,.0f} GB to train, and this machine has "
            f"{memory:.0f}. Lower {setting('width')} or {setting('depth')}."
        )


def check_batch_fits(model: ImageModel, batch_size: int) -> None:
    """A GPU raises an error when it is full. On a CPU, the system would kill the process."""
    if model.device.type != "cpu":
        return
    weights = {parameter.untyped_storage().data_ptr() for parameter in model.parameters()}
    kept: dict[int, int] = {}  # the bytes that one image needs for the backward pass

    def count(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in weights:
            kept[storage.data_ptr()] = storage.nbytes()
        return tensor

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(count, lambda same: same):
        model.eval()(model.noise())
    needed, memory = batch_size * sum(kept.values()) / 1e9, psutil.virtual_memory().total / 1e9
    if needed > memory:
        raise InputError(
            f"A batch of {batch_size:,} images needs {needed:,.0f} GB to train, and this machine "
            f"has {memory:.0f}. Lower {setting('batch_size')} or {setting('size')}."
        )
