"""Finding a network's blocks, tokens and feature map by watching an image pass through it.

Whatever is found is then tested, and a network that fails a test is taken to have no such part.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.models.base import ImageModel, TokenLayout, shared_copy
from vitdemo.models.hooks import first_tensor, input_and_logits, output_and_logits
from vitdemo.models.recorder import AttentionRecorder

MAX_PREFIX = 16
READ_APART = 4  # a token whose gradient is this many times a patch's is not just one of the mean


@dataclass(frozen=True)
class Call:
    """One use of one layer."""

    name: str
    number: int  # of this layer's uses
    kind: type[nn.Module]
    shape: tuple[int, ...]  # of its output
    length: int | None  # of the tuple that it returned, if it was one
    attention: tuple[tuple[int, ...], ...]  # the shapes of all maps made so far


@dataclass(frozen=True)
class Stack:
    """Blocks that each attend once, over the same tokens."""

    blocks: tuple[str, ...]
    tokens: int
    last_norm: str | None  # the one before the last attention
    gives_tuple: bool
    trailing: tuple[None, ...]
    pools_by_attention: bool


@torch.no_grad()
def record_calls(model: ImageModel) -> list[Call]:
    """In the order in which they end."""
    hooked, recorder = shared_copy(model), AttentionRecorder()
    calls: list[Call] = []
    uses: Counter[str] = Counter()

    def note(name: str, layer: nn.Module, _inputs: Any, output: Any) -> None:
        if isinstance(tensor := first_tensor(output), Tensor):
            length = len(output) if isinstance(output, tuple) else None
            maps = tuple(tuple(each.shape) for each in recorder.maps)
            calls.append(Call(name, uses[name], type(layer), tuple(tensor.shape), length, maps))
        uses[name] += 1

    for name, layer in hooked.named_modules():
        if not isinstance(layer, torch.jit.ScriptModule):  # which takes no hooks
            layer.register_forward_hook(partial(note, name))
    with recorder:
        hooked(model.noise())
    return calls


@torch.enable_grad()
def has_gradient(model: ImageModel) -> bool:
    return model(model.noise().requires_grad_()).requires_grad


def last_grid(calls: list[Call]) -> Call | None:
    """The last layer whose output lies on the grid of the last convolution."""
    grids = _convolution_grids(calls)
    on_grid = (call for call in reversed(calls) if grids and call.shape[2:] == grids[-1])
    return next(on_grid, None)


def find_stack(model: ImageModel, calls: list[Call]) -> Stack | None:
    maps = calls[-1].attention
    if not maps:
        return None
    tokens, last_use = maps[0][-1], {call.name: call for call in calls}
    pools = maps[-1][-2] < tokens
    depth = len(maps) - pools
    if any(shape[0] != 1 or shape[2:] != (tokens, tokens) for shape in maps[:depth]):
        return None
    for parent, layer in model.named_modules():
        blocks = [last_use.get(f"{parent}.{name}") for name, _ in layer.named_children()]
        seen = [call and (call.number, len(call.attention), call.shape[:-1]) for call in blocks]
        is_list = isinstance(layer, nn.ModuleList | nn.Sequential)
        if is_list and seen == [(0, number + 1, (1, tokens)) for number in range(depth)]:
            *_, last = found = [call for call in blocks if call]
            norms = (
                call.name
                for call in calls
                if call.name.startswith(f"{last.name}.")
                and len(call.attention) < depth
                and issubclass(call.kind, nn.LayerNorm | nn.RMSNorm)
                and call.shape == last.shape
            )
            trailing = (None,) * ((last.length or 1) - 1)
            names = tuple(call.name for call in found)
            return Stack(names, tokens, next(norms, None), bool(last.length), trailing, pools)
    return None


def find_layout(model: ImageModel, calls: list[Call], stack: Stack) -> TokenLayout | None:
    grids = _convolution_grids([call for call in calls if not call.attention])
    rows, columns = grids[-1] if grids else _square_grid(stack.tokens)
    prefix = stack.tokens - rows * columns
    if not 0 <= prefix <= MAX_PREFIX or not _in_reading_order(model, (rows, columns), prefix):
        return None
    with torch.no_grad():
        tokens, logits = output_and_logits(model, model.blocks[-1], model.noise())
    with torch.enable_grad():
        again = model.read_out(tokens.requires_grad_())
        if not again.requires_grad or not torch.allclose(again, logits, atol=1e-4):
            return None  # the head reads more than the last block
        (gradient,) = torch.autograd.grad(again[0, -1], tokens)
    layout = partial(TokenLayout, (rows, columns), prefix)
    if stack.pools_by_attention:
        return layout("attention")
    reads = gradient[0].norm(dim=1)
    apart = int((reads[:prefix] > READ_APART * reads[prefix:].median()).sum())
    if reads[prefix:].all():
        return layout("token and mean", apart) if apart else layout("mean")
    return layout("token", apart) if apart and not reads[apart:].any() else None


@torch.no_grad()
def _in_reading_order(model: ImageModel, grid: tuple[int, int], prefix: int) -> bool:
    """Whether changing the patch in a corner changes that patch's token most."""
    (height, width), (rows, columns) = model.preprocess.size, grid
    before = input_and_logits(model, model.blocks[0], model.noise())[0]
    for row, column in ((0, columns - 1), (rows - 1, 0)):
        pixels = model.noise()
        down = slice(row * height // rows, (row + 1) * height // rows)
        across = slice(column * width // columns, (column + 1) * width // columns)
        pixels[..., down, across] = 1 - pixels[..., down, across]
        moved = (input_and_logits(model, model.blocks[0], pixels)[0] - before)[0].norm(dim=-1)
        if moved.argmax() != prefix + row * columns + column:
            return False
    return True


def _convolution_grids(calls: list[Call]) -> list[tuple[int, int]]:
    shapes = (call.shape for call in calls if issubclass(call.kind, nn.Conv2d))
    return [(rows, columns) for *_, rows, columns in shapes if rows * columns > 1]


def _square_grid(tokens: int) -> tuple[int, int]:
    return (int(tokens**0.5),) * 2
