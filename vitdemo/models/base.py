"""What every classifier and zero-shot model offers to the tools."""

import hashlib
from collections.abc import Sequence
from contextlib import nullcontext
from copy import copy, deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from vitdemo.data.images import Picture
from vitdemo.errors import InputError
from vitdemo.models.precision import full_precision
from vitdemo.models.preprocess import Pixels, Preprocess
from vitdemo.models.randomness import same_draws
from vitdemo.notices import About, Notice

if TYPE_CHECKING:
    from vitdemo.models.familiarity import FeatureSummary

Logits = Float[Tensor, "batch classes"]
Tokens = Float[Tensor, "batch tokens width"]
NO_ONE_LABEL = "no label, or several"
Module = TypeVar("Module", bound=nn.Module)


@dataclass(frozen=True)
class TokenLayout:
    """A ViT's sequence: `prefix` tokens (CLS, distillation, registers), then the patches."""

    grid: tuple[int, int]
    prefix: int
    pooling: Literal["token", "mean", "token and mean", "attention"]
    read_tokens: int = 1  # how many leading tokens the head reads, if it reads any
    registers: int = 0  # the last of the prefix tokens, which serve only as working space

    @property
    def patches(self) -> int:
        return self.grid[0] * self.grid[1]

    @property
    def tokens(self) -> int:
        return self.prefix + self.patches


class Model(nn.Module):
    """A classifier, a zero-shot model or a captioner."""

    name: str
    source: str | None = None  # the name or path that it was loaded by; None for a wrapped module
    files: tuple[Path, ...] = ()  # beside its source, such as its labels. No result replaces them
    notices: tuple[Notice, ...] = ()  # what the user should know: what was assumed, or cut

    def with_notice(self, *notices: Notice) -> Self:
        model = copy(self)
        model.notices = tuple(dict.fromkeys((*self.notices, *notices)))
        return model

    def notices_except(self, kind: About) -> tuple[Notice, ...]:
        return tuple(notice for notice in self.notices if notice.kind is not kind)


class ImageModel(Model):
    """From (batch, channels, h, w) pixels in [0, 1] to logits. It resizes and normalises inside.

    Its adapter states the facts below when it is loaded, so no tool has to guess at them.
    """

    mean: Tensor
    std: Tensor
    layout: TokenLayout | None = None  # None without global attention: a CNN, or Swin
    independent_scores = False  # a sigmoid per label, instead of a softmax over them
    multi_label = False  # and it answers with every label that passes a half, not with the best
    has_feature_map = True  # for Grad-CAM
    differentiable = True
    random = False  # two passes on the same input differ
    normalises_itself = False  # so no other mean and std may be put before it
    allows_bfloat16 = True
    takes_channels_last = True
    assumption: str | None = None  # whose defaults its preprocessing is, where no file states it
    label_ids: tuple[str, ...] = ()  # WordNet ids, where the labels have them
    trained_on: str | None = None  # its record of training images; None where they are unknown
    feature_summary: "FeatureSummary | None" = None  # of its training images, to tell others apart

    def __init__(self, name: str, preprocess: Preprocess, labels: Sequence[str]) -> None:
        super().__init__()
        self.name = name
        self.labels = tuple(labels)
        self.set_preprocess(preprocess)

    def set_preprocess(self, preprocess: Preprocess) -> None:
        self.preprocess = preprocess
        for name, values in (("mean", preprocess.mean), ("std", preprocess.std)):
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1), persistent=False)

    def set_size(self, size: tuple[int, int]) -> None:
        raise InputError(f"{self.name} works at {self.preprocess.size[0]} px only.")

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def memory_format(self) -> torch.memory_format:
        """Of its fastest input. Before torch 2.13, MPS got batch norm's gradient wrong in it."""
        is_safe = self.takes_channels_last and self.device.type != "mps"
        return torch.channels_last if is_safe else torch.contiguous_format

    @property
    def blocks(self) -> Sequence[nn.Module]:
        """The encoder blocks of a model that has a `layout`."""
        raise NotImplementedError

    def tokens_after(self, given: Tensor, returned: Tensor) -> Tokens:
        """The tokens after one of the `blocks`, batch first, from its input and its output."""
        return returned

    def read_out(self, tokens: Tokens) -> Logits:
        """The final norm, pooling and head, applied to the output of any of the `blocks`."""
        raise NotImplementedError

    def feature_map(self, pixels: Pixels) -> tuple[Tensor, Logits]:
        """The last features that still lie on a grid, and the logits that follow from them.

        They are (batch, channels, rows, columns), or in a ViT the (batch, tokens, width) that the
        last attention reads: later ones never reach CLS.
        """
        raise NotImplementedError

    def view(self, image: Picture) -> Float[Tensor, "1 channels h w"]:
        """A photo as this model sees it: resized, cropped and on its device."""
        return self.preprocess.view(image)[None].to(self.device)

    def normalise(self, pixels: Pixels) -> Pixels:
        normalised = (self.preprocess.fit(pixels) - self.mean) / self.std
        return normalised.flip(1) if self.preprocess.bgr else normalised

    def probabilities(self, logits: Logits) -> Float[Tensor, "batch classes"]:
        return logits.sigmoid() if self.independent_scores else logits.softmax(-1)

    @property
    def answers(self) -> tuple[str, ...]:
        """The names of the `verdicts`."""
        return (*self.labels, NO_ONE_LABEL) if self.multi_label else self.labels

    def verdicts(self, logits: Logits) -> Logits:
        """Scores whose largest is the model's answer, which decides what is right or broken.

        A multi-label model gives a label only if that one alone is on.
        """
        if not self.multi_label:
            return logits
        first, second = logits.topk(2).values.split(1, dim=1)
        best_other = torch.where(logits == first, second, first)
        return F.pad(logits.minimum(-best_other), (0, 1))

    def for_maps(self) -> Self:
        """The model, with a logit for every class that rises with the evidence for it."""
        return self

    def require_numbers(self, logits: Logits) -> None:
        if (logits.isnan() | logits.isposinf()).any():
            raise InputError(f"{self.name} is broken: it gives NaN or infinity in place of logits.")

    def require_labels(self) -> None:
        if not self.labels:
            raise InputError(f"{self.name} has no classifier, so it predicts no class.")

    def require_gradients(self) -> None:
        if not self.differentiable:
            raise InputError(f"No gradient leads from the logits of {self.name} to its input.")

    def noise(self) -> Float[Tensor, "1 channels h w"]:
        """The same random image each time, with which to try the model out."""
        shape = (1, self.preprocess.channels, *self.preprocess.size)
        return torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(self.device)

    @torch.no_grad()
    def fingerprint(self) -> str:
        """A digest of everything that decides the logits.

        Equal weights fit many architectures, and a module's description omits such things as its
        number of heads. What it makes of an image does not.
        """
        draws = same_draws(self.device) if self.random else nullcontext()
        with full_precision(self.device), draws:
            answer = self(self.noise()).half().tolist()
        return digest(self, (self.preprocess, self.labels, repr(self), answer))


def shared_copy(module: Module, *replaced: tuple[object, object]) -> Module:
    """A copy that shares the weights, to hook or rewire without other threads noticing."""
    kept = {id(t): t for t in module.parameters()} | {id(old): new for old, new in replaced}
    with _SharingTensors():
        return deepcopy(module, kept)


class _SharingTensors(TorchFunctionMode):
    """Buffers are shared too, as is what a layer kept of its last pass, which cannot be copied."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0] if func is Tensor.__deepcopy__ else func(*args, **(kwargs or {}))


def digest(module: nn.Module, settings: object) -> str:
    hashed = hashlib.sha256(repr(settings).encode())
    for tensor in (*module.parameters(), *module.buffers()):
        hashed.update(tensor.detach().cpu().contiguous().numpy().data)
    return hashed.hexdigest()
