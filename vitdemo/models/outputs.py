"""How a module's output becomes logits. It is found by running the module, never by reading it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from vitdemo.caller import setting
from vitdemo.errors import InputError, first_line, some_of
from vitdemo.models.base import Logits, shared_copy
from vitdemo.models.contract import ROUNDING, relative_gap
from vitdemo.models.preprocess import Pixels
from vitdemo.models.randomness import varies

Meaning = Literal["logits", "log-softmax", "softmax", "sigmoid"]
ACTIVATIONS: dict[Meaning, Callable[[Tensor], Tensor]] = {
    "log-softmax": lambda logits: logits.log_softmax(1),
    "softmax": lambda logits: logits.softmax(1),
    "sigmoid": lambda logits: logits.sigmoid(),
}
SUM_TOLERANCE, HALF_PRECISION = 1e-4, 1e-2
SMALLEST_PROBABILITY = 1e-38  # float32 holds none that is much smaller
COARSE_ROUNDING = 0.05  # quantised and half-precision layers round differently in each batch
STIRRINGS = 10


@dataclass(frozen=True)
class Outputs:
    path: str  # of the scores in what the module returns, as in "[0]" or "[logits]"
    width: int  # the number of scores for one image
    meaning: Meaning = "logits"
    total: int = 1  # of a row of probabilities: 100 for percentages, 3 for three summed votes
    batches: Literal["any", "of one", "of several"] = "any"  # that the module can take

    @property
    def is_plain(self) -> bool:
        return self == Outputs("", self.width)

    def logits(self, module: nn.Module, inputs: Pixels) -> Logits:
        if self.batches == "of one" and len(inputs) > 1:
            return torch.cat([self.logits(module, image[None]) for image in inputs])
        if self.batches == "of several" and len(inputs) == 1:
            return self.logits(module, inputs.repeat(2, 1, 1, 1))[:1]
        if self.meaning == "logits":
            return self.scores(module, inputs)

        with _ActivationInputs(self.meaning, len(inputs) * self.width) as activation:
            scores = self.scores(module, inputs) / self.total
        # The module's own logits keep their gradient where its probabilities round to 0 and 1.
        if len(activation.inputs) == 1:
            own = activation.inputs[0].reshape(scores.shape).float()
            if torch.allclose(ACTIVATIONS[self.meaning](own), scores, rtol=1e-5, atol=1e-6):
                return own
        if self.meaning == "softmax":
            return scores.clamp(min=SMALLEST_PROBABILITY).log()
        return scores.logit(eps=1e-7) if self.meaning == "sigmoid" else scores

    def scores(self, module: nn.Module, inputs: Pixels) -> Tensor:
        """What the module gives, with a row for each image."""
        return dict(_tensors_in(module(inputs)))[self.path].reshape(len(inputs), self.width).float()


@torch.no_grad()
def find_outputs(name: str, module: nn.Module, probes: Pixels, classes: int | None) -> Outputs:
    """`probes` are three images. The number of `classes` tells scores from other outputs."""
    alone, together = _attempt(module, probes[-1:]), _attempt(module, probes)
    if isinstance(alone, Exception) and isinstance(together, Exception):
        raise InputError(
            f"{name} fails on an input of the shape {tuple(probes[-1:].shape)}: "
            f"{first_line(alone)}. Give the size and channels that it was trained with."
        ) from alone

    if isinstance(together, Exception):
        assert not isinstance(alone, Exception)
        outputs = replace(_chosen(name, alone, 1, classes), batches="of one")
    elif isinstance(alone, Exception):
        outputs = replace(_chosen(name, together, len(probes), classes), batches="of several")
    else:
        outputs = _chosen(name, together, len(probes), classes)
        single = alone.get(outputs.path)
        if single is None or single.numel() != outputs.width:
            raise InputError(f"{name} gives one image other outputs than it gives each of a batch.")
        gap = relative_gap(single.flatten(), together[outputs.path][-1].flatten())
        if ROUNDING / 10 < gap < COARSE_ROUNDING and not varies(
            lambda: outputs.scores(module, probes[-1:].clone()), single.reshape(1, -1).float()
        ):
            outputs = replace(outputs, batches="of one")

    if isinstance(together, Exception):
        scores = outputs.logits(module, probes.clone())
    else:
        scores = together[outputs.path].reshape(len(probes), -1).float()
    return _with_meaning(outputs, scores, module, probes)


def _attempt(module: nn.Module, pixels: Pixels) -> dict[str, Tensor] | Exception:
    try:
        return dict(_tensors_in(module(pixels.clone())))  # it may change its input in place
    except Exception as error:  # a module may raise anything
        return error


def _tensors_in(output: Any, path: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(output, Tensor):
        yield path, output
        return
    if isinstance(output, Mapping):
        parts = list(output.items())
    elif is_dataclass(output):
        parts = [(each.name, getattr(output, each.name)) for each in fields(output)]
    elif isinstance(output, tuple | list):
        parts = list(zip(getattr(output, "_fields", range(len(output))), output, strict=True))
    else:
        parts = [("logits", output.logits)] if hasattr(output, "logits") else []
    for key, part in parts:
        yield from _tensors_in(part, f"{path}[{key}]")


def _chosen(name: str, tensors: dict[str, Tensor], images: int, classes: int | None) -> Outputs:
    """The one output that has a row of scores for each image."""
    rows = {
        path: tensor.reshape(images, -1).float()
        for path, tensor in tensors.items()
        if tensor.is_floating_point() and _has_rows(tensor.shape, images)
    }
    if not rows:
        raise InputError(_why_no_rows(name, tensors, images))

    # Where it gives both logits and their probabilities, the latter tell what the logits mean.
    probabilities_of = {
        path: other
        for path in rows
        for other in rows
        if other != path and _is_activation_of(rows[path], rows[other])
    }
    widths = (classes, 1) if classes == 2 else (classes,)
    paths = [path for path in rows if tensors[path].ndim] or list(rows)  # a loss has no axis
    paths = [path for path in paths if path.lower().endswith("[logits]")] or paths
    paths = [path for path in paths if rows[path].shape[1] in widths] or paths
    paths = [path for path in paths if path in probabilities_of] or paths
    paths = list(dict.fromkeys(probabilities_of.get(path, path) for path in paths))
    if len(paths) > 1:
        found = some_of(f"{path} has {rows[path].shape[1]} numbers" for path in paths)
        by_labels = "" if classes else f"Give {setting('labels')}, whose number may tell. Or else "
        advice = f"{by_labels}have it return the logits alone."
        raise InputError(
            f"Which output of {name} holds its logits? For each image, {found}. "
            f"{advice[0].upper()}{advice[1:]}"
        )
    return Outputs(paths[0], rows[paths[0]].shape[1])


def _has_rows(shape: torch.Size, images: int) -> bool:
    """Axes of length 1 do not count, as `squeeze` drops them and a convolution keeps them."""
    if images > 1 and shape[:1] != (images,):
        return False
    row = shape[1:] if images > 1 else shape
    return shape.numel() > 0 and sum(length > 1 for length in row) <= 1


def _why_no_rows(name: str, tensors: dict[str, Tensor], images: int) -> str:
    scores = [tensor for tensor in tensors.values() if tensor.is_floating_point()]
    if not scores:
        return f"{name} gives no tensor of scores. Have it return its logits, before any argmax."
    shapes = some_of(tuple(tensor.shape) for tensor in scores)
    sentence = (
        f"{name} gives the shape {shapes} for a batch of {images}, and a classifier gives as many "
        "rows as images: (batch, classes)."
    )
    if any(tensor.shape[:1] == (3 * images,) for tensor in scores):
        return f"{sentence} If it takes grey images, wrap it with channels=1."
    return sentence


def _is_activation_of(logits: Tensor, scores: Tensor) -> bool:
    if logits.shape != scores.shape or torch.allclose(logits, scores):
        return False
    return any(torch.allclose(each(logits), scores, atol=1e-6) for each in ACTIVATIONS.values())


def _with_meaning(outputs: Outputs, scores: Tensor, module: nn.Module, probes: Pixels) -> Outputs:
    scores = scores[~scores.isnan().any(1)]
    if not len(scores):
        return outputs

    def sum_to(total: int, rows: Tensor, tolerance: float = SUM_TOLERANCE) -> bool:
        return outputs.width > 1 and bool(((rows.sum(1) / total - 1).abs() < tolerance).all())

    if (scores < 0).any():
        return replace(outputs, meaning="log-softmax") if sum_to(1, scores.exp()) else outputs
    if sum_to(1, scores):
        return replace(outputs, meaning="softmax")
    total = max(1, round(float(scores[0].nan_to_num(posinf=0).sum())))
    if (scores > 1).any() and not sum_to(total, scores, HALF_PRECISION):
        return outputs

    # Small logits can look like either by chance. Probabilities do so whatever the weights.
    scores = torch.cat([scores, _stirred_scores(outputs, module, probes)])
    if (scores < 0).any():
        return outputs
    passes_one = bool((scores > 1).any())
    if sum_to(total, scores, HALF_PRECISION) and (total == 1 or passes_one):
        return replace(outputs, meaning="softmax", total=total)
    return outputs if passes_one else replace(outputs, meaning="sigmoid")


def _stirred_scores(outputs: Outputs, module: nn.Module, probes: Pixels) -> Tensor:
    """The scores of a copy whose weights and inputs get random signs, and double each time."""
    own = [(each, nn.Parameter(each.clone(), requires_grad=False)) for each in module.parameters()]
    stirred, inputs = shared_copy(module, *own), probes[:1].clone()
    generator = torch.Generator().manual_seed(0)
    found = [probes.new_empty(0, outputs.width)]
    for _ in range(STIRRINGS):
        for tensor in (inputs, *filter(Tensor.is_floating_point, stirred.parameters())):
            factors = 4 * torch.randint(2, tensor.shape, generator=generator, dtype=torch.int8) - 2
            tensor.mul_(factors.to(tensor.device))
        for given in (inputs, probes[:1]):
            with suppress(Exception):  # it may check the range of its input
                found.append(outputs.logits(stirred, given.clone()))
                break
        if (found[-1] < 0).any():
            break
    scores = torch.cat(found)
    return scores[~scores.isnan().any(1)]


class _ActivationInputs(TorchFunctionMode):
    """Keeps what goes into each softmax or sigmoid that has the size of the module's output."""

    def __init__(self, meaning: Meaning, size: int) -> None:
        super().__init__()
        names = ("sigmoid",) if meaning == "sigmoid" else ("softmax", "log_softmax")
        self.functions = [getattr(home, name) for home in (torch, Tensor, F) for name in names]
        self.size = size
        self.inputs: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in self.functions and args and args[0].numel() == self.size:
            self.inputs.append(args[0])
        return func(*args, **(kwargs or {}))
