"""What every classifier and zero-shot model offers to the tools."""

import hashlib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Literal, Self

import torch
from jaxtyping import Float
from PIL import Image
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.models.preprocess import Pixels, Preprocess

Logits = Float[Tensor, "batch classes"]
Tokens = Float[Tensor, "batch tokens width"]


@dataclass(frozen=True)
class TokenLayout:
    """A ViT's sequence: `prefix` tokens (CLS, distillation, registers), then the patches."""

    grid: tuple[int, int]
    prefix: int
    pooling: Literal["token", "mean", "attention"]
    read_tokens: int = 1  # how many leading tokens the head reads, under "token" pooling

    @property
    def patches(self) -> int:
        return self.grid[0] * self.grid[1]

    @property
    def tokens(self) -> int:
        return self.prefix + self.patches


class ImageModel(nn.Module):
    """From (batch, 3, h, w) pixels in [0, 1] to logits. It resizes and normalises inside."""

    mean: Tensor
    std: Tensor
    layout: TokenLayout | None = None  # None without global attention: a CNN, or Swin
    independent_scores = False  # a sigmoid per label, instead of a softmax over them
    label_ids: tuple[str, ...] = ()  # WordNet ids, where the labels have them
    notices: tuple[str, ...] = ()  # what the user should know: what was assumed, or cut

    def __init__(self, name: str, preprocess: Preprocess, labels: Sequence[str]) -> None:
        super().__init__()
        self.name = name
        self.labels = tuple(labels)
        self.set_preprocess(preprocess)

    def set_preprocess(self, preprocess: Preprocess) -> None:
        self.preprocess = preprocess
        self.register_buffer("mean", torch.tensor(preprocess.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(preprocess.std).view(3, 1, 1), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def blocks(self) -> Sequence[nn.Module]:
        """The encoder blocks of a model that has a `layout`."""
        raise NotImplementedError

    def read_out(self, tokens: Tokens) -> Logits:
        """The final norm, pooling and head, applied to the output of any of the `blocks`."""
        raise NotImplementedError

    def view(self, image: Image.Image) -> Float[Tensor, "1 3 h w"]:
        """A photo as this model sees it: resized, cropped and on its device."""
        return self.preprocess.view(image)[None].to(self.device)

    def normalise(self, pixels: Pixels) -> Pixels:
        return (self.preprocess.fit(pixels) - self.mean) / self.std

    def probabilities(self, logits: Logits) -> Float[Tensor, "batch classes"]:
        return logits.sigmoid() if self.independent_scores else logits.softmax(-1)

    def require_labels(self) -> None:
        if not self.labels:
            raise InputError(f"{self.name} has no classifier, so it predicts no class.")

    def twin(self) -> Self:
        """A copy that shares the weights, to hook or rewire without other threads noticing."""
        return deepcopy(self, {id(t): t for t in chain(self.parameters(), self.buffers())})

    def fingerprint(self) -> str:
        """A digest of everything that decides the logits."""
        return digest(self, (self.preprocess, self.labels))


def digest(module: nn.Module, settings: object) -> str:
    hashed = hashlib.sha256(repr(settings).encode())
    for tensor in module.state_dict().values():
        hashed.update(tensor.cpu().contiguous().numpy().data)
    return hashed.hexdigest()
