"""Finding a ViT's blocks and tokens by watching an image pass through it.

Whatever is found is then tested, and a network that fails a test is taken to have no such part.
"""

from collections import Counter
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import isqrt
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.models.base import ImageModel, Logits, TokenLayout, Tokens, shared_copy
from vitdemo.models.hooks import first_input, first_tensor, input_and_logits, output_and_logits
from vitdemo.models.preprocess import Pixels
from vitdemo.models.recorder import AttentionRecorder

MAX_PREFIX = 16
READ_APART = 4  # a token whose gradient is this many times a patch's is not just one of the mean


@dataclass(frozen=True)
class Call:
    """One use of one layer."""

    name: str
    number: int  # of this layer's uses
    kind: type[nn.Module]
    input_shape: tuple[int, ...]
    shape: tuple[int, ...]  # of its output
    length: int | None  # of the tuple that it returned, if it was one
    maps_before: int  # how many attention maps had been made when it began
    attention: tuple[tuple[int, ...], ...]  # the shapes of all maps made when it ended

    def is_inside(self, other: "Call") -> bool:
        return self.name.startswith(f"{other.name}.")


@dataclass(frozen=True)
class Stack:
    """Layers that each attend once, over the same tokens.

    Most ViTs have a module for each layer. Some have one for its attention and one for its MLP,
    and add their outputs to the tokens outside both.
    """

    attending: tuple[str, ...]  # the module that holds each layer's attention
    blocks: tuple[str, ...]  # the module that ends each layer: the same one, or its MLP
    tokens: int
    tokens_first: bool  # (tokens, batch, width), which is PyTorch's default order
    added_outside: bool  # whether a block's output is added to its input after it has returned
    last_norm: str | None  # the one before the last attention
    tuple_length: int | None  # where a block returns a tuple, with the tokens at its head
    pools_by_attention: bool

    def batch_first(self, tokens: Tensor) -> Tokens:
        return tokens.transpose(0, 1) if self.tokens_first else tokens

    def tokens_after(self, given: Tensor, returned: Tensor) -> Tokens:
        return self.batch_first(given + returned if self.added_outside else returned)

    def read_out(self, model: ImageModel, tokens: Tokens) -> Logits:
        """The whole model, with blocks that lead to these tokens whatever their input is."""
        wanted = tokens.transpose(0, 1) if self.tokens_first else tokens

        def forward(*args: Any, **kwargs: Any) -> Any:
            output = wanted - first_input(args, kwargs) if self.added_outside else wanted.clone()
            if self.tuple_length is None:
                return output
            return output, *[None] * (self.tuple_length - 1)

        blocks = [model.get_submodule(name) for name in self.blocks]
        stand_ins = [(block, copy(block)) for block in blocks]
        for _, stand_in in stand_ins:
            stand_in.forward = forward
        return shared_copy(model, *stand_ins)(model.noise().repeat(len(tokens), 1, 1, 1))

    def feature_map(self, model: ImageModel, pixels: Pixels) -> tuple[Tensor, Logits]:
        """The tokens that the last attention reads, in the network's own order."""
        if self.last_norm:
            return output_and_logits(model, model.get_submodule(self.last_norm), pixels)
        return input_and_logits(model, model.get_submodule(self.attending[-1]), pixels)


@torch.no_grad()
def record_calls(model: ImageModel) -> list[Call]:
    """In the order in which they end."""
    hooked, recorder = shared_copy(model), AttentionRecorder()
    calls: list[Call] = []
    uses: Counter[str] = Counter()
    maps_before: dict[str, int] = {}

    def begin(name: str, _layer: nn.Module, _args: Any) -> None:
        maps_before[name] = len(recorder.maps)

    def end(name: str, layer: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        given, returned = first_input(args, kwargs), first_tensor(output)
        if isinstance(returned, Tensor):
            call = Call(
                name=name,
                number=uses[name],
                kind=type(layer),
                input_shape=tuple(given.shape) if isinstance(given, Tensor) else (),
                shape=tuple(returned.shape),
                length=len(output) if isinstance(output, tuple) else None,
                maps_before=maps_before[name],
                attention=tuple(tuple(each.shape) for each in recorder.maps),
            )
            calls.append(call)
        uses[name] += 1

    for name, layer in hooked.named_modules():
        if not isinstance(layer, torch.jit.ScriptModule):  # which takes no hooks
            layer.register_forward_pre_hook(partial(begin, name))
            layer.register_forward_hook(partial(end, name), with_kwargs=True)
    with recorder:
        hooked(model.noise())
    return calls


@torch.enable_grad()
def has_gradient(model: ImageModel) -> bool:
    return model(model.noise().requires_grad_()).requires_grad


def find_stack(model: ImageModel, calls: list[Call]) -> Stack | None:
    maps = calls[-1].attention
    if not maps:
        return None
    tokens = maps[0][-1]
    pools = maps[-1][-2] < tokens
    global_maps = maps[:-1] if pools else maps
    if not global_maps or any(shape[0] != 1 or shape[2:] != (tokens,) * 2 for shape in global_maps):
        return None

    one_head_each = maps[0][1] == 1
    ends = _layer_ends(model, len(global_maps)) if one_head_each else range(1, len(global_maps) + 1)
    on_tokens = [call for call in calls if _keeps_tokens(call, tokens)]
    attending = []
    for start, end in pairwise([0, *ends]):
        holders = [c for c in on_tokens if (c.maps_before, len(c.attention)) == (start, end)]
        listed = [call for call in holders if _is_in_a_list(model, call)]
        if not holders:
            return None
        attending.append((listed or holders)[-1])  # the outermost ends last

    blocks = _separate_mlps(model, on_tokens, attending) or attending
    stack = Stack(
        attending=tuple(call.name for call in attending),
        blocks=tuple(call.name for call in blocks),
        tokens=tokens,
        tokens_first=blocks[-1].shape[0] == tokens,
        added_outside=False,
        last_norm=_norm_before_attention(on_tokens, attending[-1]),
        tuple_length=blocks[-1].length,
        pools_by_attention=pools,
    )
    guesses = (stack, replace(stack, added_outside=True))
    return next((guess for guess in guesses if _decides_the_logits(model, guess)), None)


@torch.enable_grad()
def _layer_ends(model: ImageModel, count: int) -> list[int]:
    """Where heads attend one by one, a new layer begins at a map that depends on the one before."""
    with AttentionRecorder() as recorder:
        model(model.noise().requires_grad_())
    ends = []
    for end, (earlier, later) in enumerate(pairwise(recorder.maps[:count]), start=1):
        if earlier.requires_grad and later.requires_grad:
            link = torch.autograd.grad(later.sum(), earlier, retain_graph=True, allow_unused=True)
            if link[0] is not None:
                ends.append(end)
    return [*ends, count]


def _keeps_tokens(call: Call, tokens: int) -> bool:
    """Whether this is the first use of a layer that takes the tokens, and gives them back."""
    is_of_tokens = call.shape[:-1] in ((1, tokens), (tokens, 1))
    return is_of_tokens and call.input_shape == call.shape and call.number == 0


def _is_in_a_list(model: ImageModel, call: Call) -> bool:
    parent = model.get_submodule(call.name.rpartition(".")[0])
    return isinstance(parent, nn.ModuleList | nn.Sequential)


def _separate_mlps(model: ImageModel, calls: list[Call], attending: list[Call]) -> list[Call]:
    """The MLP that follows each attention, if every layer has one outside its attending module."""

    def is_mlp(call: Call) -> bool:
        parts = list(model.get_submodule(call.name).modules())[1:]
        is_apart = not any(call.is_inside(other) for other in attending)
        return is_apart and any(isinstance(part, nn.Linear) for part in parts)

    found = []
    for block in attending:
        made = len(block.attention)
        following = [c for c in calls if c.maps_before == len(c.attention) == made and is_mlp(c)]
        if not following:
            return []
        found.append(following[-1])
    return found


def _norm_before_attention(calls: list[Call], block: Call) -> str | None:
    for call in calls:
        is_early = call.is_inside(block) and len(call.attention) == block.maps_before
        if is_early and issubclass(call.kind, nn.LayerNorm | nn.RMSNorm):
            return call.name
    return None


@torch.no_grad()
def _last_tokens(model: ImageModel, stack: Stack, pixels: Pixels) -> tuple[Tokens, Logits]:
    last = model.get_submodule(stack.blocks[-1])
    given, _ = input_and_logits(model, last, pixels)
    returned, logits = output_and_logits(model, last, pixels)
    return stack.tokens_after(given, returned), logits


@torch.no_grad()
def _decides_the_logits(model: ImageModel, stack: Stack) -> bool:
    """Whether one image's last tokens give its logits, when they are put into another's pass."""
    tokens, logits = _last_tokens(model, stack, 1 - model.noise())
    return torch.allclose(stack.read_out(model, tokens), logits, atol=1e-4)


def find_layout(model: ImageModel, calls: list[Call], stack: Stack) -> TokenLayout | None:
    grids = _convolution_grids([call for call in calls if not call.attention])
    rows, columns = grids[-1] if grids else _grid_of_squares(stack.tokens, model.preprocess.size)
    prefix = stack.tokens - rows * columns
    if not 0 <= prefix <= MAX_PREFIX or not _in_reading_order(model, stack, (rows, columns)):
        return None
    layout = partial(TokenLayout, (rows, columns), prefix)
    if stack.pools_by_attention:
        return layout("attention")

    # The head reads the tokens that its logits have a gradient for.
    tokens, _ = _last_tokens(model, stack, model.noise())
    with torch.enable_grad():
        logits = stack.read_out(model, tokens.requires_grad_())
        (gradient,) = torch.autograd.grad(logits[0, -1], tokens, allow_unused=True)
    if gradient is None:
        return None
    reads = gradient[0].norm(dim=1)
    apart = int((reads[:prefix] > READ_APART * reads[prefix:].median()).sum())
    if reads[prefix:].all():
        return layout("token and mean", apart) if apart else layout("mean")
    return layout("token", apart) if apart and not reads[apart:].any() else None


@torch.no_grad()
def _in_reading_order(model: ImageModel, stack: Stack, grid: tuple[int, int]) -> bool:
    """Whether changing the patch in a corner changes that patch's token most."""
    (height, width), (rows, columns) = model.preprocess.size, grid
    prefix, first = stack.tokens - rows * columns, model.get_submodule(stack.attending[0])

    def embedded(pixels: Pixels) -> Tensor:
        return stack.batch_first(input_and_logits(model, first, pixels)[0])[0]

    before = embedded(model.noise())
    for row, column in ((0, columns - 1), (rows - 1, 0)):
        pixels = model.noise()
        down = slice(row * height // rows, (row + 1) * height // rows)
        across = slice(column * width // columns, (column + 1) * width // columns)
        pixels[..., down, across] = 1 - pixels[..., down, across]
        moved = (embedded(pixels) - before).norm(dim=-1)
        if moved.argmax() != prefix + row * columns + column:
            return False
    return True


def _convolution_grids(calls: list[Call]) -> list[tuple[int, int]]:
    shapes = (call.shape for call in calls if issubclass(call.kind, nn.Conv2d))
    return [(rows, columns) for *_, rows, columns in shapes if rows * columns > 1]


def _grid_of_squares(tokens: int, size: tuple[int, int]) -> tuple[int, int]:
    """The finest grid of square patches that this many tokens can hold."""
    height, width = size
    rows = max(1, isqrt(tokens * height // width))
    return rows, max(1, rows * width // height)
