"""Choosing a device, and using bfloat16 where it has that in hardware."""

import platform
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from vitdemo.errors import InputError, first_line
from vitdemo.models.base import ImageModel, Logits, shared_copy
from vitdemo.models.precision import full_precision
from vitdemo.models.preprocess import Pixels
from vitdemo.models.recorder import PlainAttention
from vitdemo.notices import About, Notice, announce

Forward = Callable[[Pixels], Logits]
CPU_TOKENS = 1600  # about what keeps a CPU's cores busy and its activations in cache


def pick_device(name: str | None = None) -> torch.device:
    """The named device; by default CUDA or MPS where there is one that works, else the CPU."""
    if name in (None, "auto"):
        gpu = torch.accelerator.current_accelerator(check_available=True)
        return gpu if gpu and _works(gpu) else torch.device("cpu")
    try:
        return _tried(name)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = first_line(error)
        raise InputError(
            f'This machine has no device "{name}" that works ({cause}). Try cpu.'
        ) from error


def _tried(name: str | torch.device) -> torch.device:
    """torch lists a card that it has no kernels for, such as a GTX 1080. Only a sum tells."""
    return (torch.ones(1, device=name) + 1).device


@cache
def _works(gpu: torch.device) -> bool:
    try:
        _tried(gpu)
    except RuntimeError as error:
        sentence = f"This torch cannot use the GPU ({first_line(error)}), so the CPU does the work."
        announce([Notice(About.METHOD, sentence)])
        return False
    return True


def is_apples_gpu(name: str | None) -> bool:
    """Unlike `pick_device`, it starts no device, which ZeroGPU's main process must not."""
    return torch.backends.mps.is_available() if name in (None, "auto") else "mps" in str(name)


def cpu_batch_size(model: ImageModel) -> int:
    return max(1, CPU_TOKENS // _tokens(model))


def cost_of(model: ImageModel) -> int:
    """Roughly, the multiplications in one pass."""
    return max(1, _tokens(model) * sum(weights.numel() for weights in model.parameters()))


def _tokens(model: ImageModel) -> int:
    height, width = model.preprocess.size
    return model.layout.tokens if model.layout else max(height * width // 256, 16)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and _cpu_has_fast_bfloat16()


@cache
def _cpu_has_fast_bfloat16() -> bool:
    """Without AMX, Intel's bfloat16 instructions are slower than its float32."""
    info = Path("/proc/cpuinfo")
    if "GenuineIntel" in (info.read_text() if info.exists() else platform.processor()):
        return torch.cpu._is_amx_tile_supported()
    return torch.cpu._is_avx512_bf16_supported()


def exact_forward(model: ImageModel) -> Forward:
    """The model in true float32, for a verdict."""
    if model.device.type != "cuda":
        return model

    def forward(pixels: Pixels) -> Logits:
        with full_precision(model.device):
            return model(pixels)

    return forward


@torch.no_grad()
def answers_to(model: ImageModel, pixels: Pixels) -> Tensor:
    """Each image's place in `model.answers`."""
    model.require_numbers(logits := exact_forward(model)(pixels.to(model.device)))
    return model.verdicts(logits).argmax(1).cpu()


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """Matrix products in bfloat16, on a device where that is faster."""
    if not has_bfloat16(device):
        yield
        return
    # On a CPU the fused kernel's backward pass is several times slower than two plain products.
    attention = PlainAttention() if device.type == "cpu" else nullcontext()
    with torch.autocast(device.type, torch.bfloat16), attention:
        yield


def no_emulated_bfloat16(device: torch.device) -> AbstractContextManager[Any]:
    """Keeps float32 where a library casts to bfloat16 on a device that only emulates it."""
    return nullcontext() if has_bfloat16(device) else _SkipBfloat16()


class _SkipBfloat16(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if func is Tensor.bfloat16 else func(*args, **(kwargs or {}))


def fast_forward(model: ImageModel) -> Forward:
    """The model in mixed precision: for gradients and bulk scoring, never for a verdict."""
    if not (model.allows_bfloat16 and has_bfloat16(model.device)):
        return model
    rounded = shared_copy(model)
    for layer in rounded.modules():
        if type(layer) is nn.Linear:  # cast once here, instead of at every call
            layer.weight = nn.Parameter(layer.weight.bfloat16(), requires_grad=False)
    # bfloat16 has eight bits, so a change of under 1/255 to the pixels would be rounded away.
    for name, layer in rounded.named_modules():
        if isinstance(layer, nn.Conv2d):
            rounded.set_submodule(name, _InFloat32(layer))
            break

    def forward(pixels: Pixels) -> Logits:
        with mixed_precision(model.device):
            return rounded(pixels).float()

    return forward


class _InFloat32(nn.Module):
    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.layer = layer
        self.weight = layer.weight  # transformers reads the input's dtype from here

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            if self._only_cuts_patches(inputs):
                return self._as_one_product(inputs.float())
            return self.layer(inputs.float())

    def _only_cuts_patches(self, inputs: Tensor) -> bool:
        layer = self.layer
        is_plain = type(layer) is nn.Conv2d and layer.groups == 1 and layer.dilation == (1, 1)
        sides = zip(inputs.shape[-2:], layer.kernel_size, strict=True)
        tiles = all(side % patch == 0 for side, patch in sides)
        return is_plain and tiles and layer.stride == layer.kernel_size and layer.padding == (0, 0)

    def _as_one_product(self, inputs: Tensor) -> Tensor:
        """The same numbers. A convolution's backward pass is slow for kernels as large as these."""
        height, width = self.layer.kernel_size
        cut = inputs.unflatten(3, (-1, width)).unflatten(2, (-1, height))
        patches = cut.permute(0, 2, 4, 1, 3, 5).flatten(3)  # (batch, rows, columns, pixels)
        return F.linear(patches, self.weight.flatten(1), self.layer.bias).permute(0, 3, 1, 2)
