"""A zero-shot model: a classifier over labels that the user types."""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from itertools import product
from typing import Self

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel, Logits, shared_copy
from vitdemo.models.options import DEFAULT_TEMPLATE
from vitdemo.models.preprocess import Pixels, Preprocess
from vitdemo.notices import About, Notice


class TextTower:
    """Embeds each prompt once. As it is not an `nn.Module`, the image model does not carry it."""

    def __init__(self, encoder: nn.Module, length: int) -> None:
        self.encoder, self.length = encoder, length
        self.embed = lru_cache(maxsize=8192)(self.encode)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def encode(self, prompt: str) -> Float[Tensor, " width"]:
        """A vector of length 1, on the CPU."""
        raise NotImplementedError

    def move_to(self, device: torch.device) -> None:
        """A tower may also stay on the CPU, since each prompt is embedded only once."""

    def is_cut(self, prompt: str) -> bool:
        raise NotImplementedError


class ZeroShot(ImageModel):
    """An image tower, with the labels' text embeddings as its head."""

    embeddings: Float[Tensor, "classes width"]
    templates: tuple[str, ...] = (DEFAULT_TEMPLATE,)
    reads_patches = False  # whether it has `patch_logits`

    def __init__(
        self, name: str, preprocess: Preprocess, text: TextTower, scale: float, bias: float
    ) -> None:
        super().__init__(name, preprocess, labels=())
        self.text, self.scale, self.bias = text, scale, bias
        self.register_buffer("embeddings", torch.empty(0))

    def with_templates(self, templates: Sequence[str]) -> Self:
        """Several templates are averaged, as in the CLIP paper."""
        if not templates or not all("{}" in template for template in templates):
            raise InputError(f'Each template needs {{}} for the label, as in "{DEFAULT_TEMPLATE}"')
        model = copy(self)
        model.templates = tuple(templates)
        return model.with_labels(self.labels) if self.labels else model

    def with_labels(self, labels: Sequence[str]) -> Self:
        if isinstance(labels, str) or not labels:
            raise InputError('Give a list of labels, such as "cat" and "dog".')
        self._check_templates_fit(labels)
        prompts = [[each.replace("{}", label) for each in self.templates] for label in labels]
        means = [torch.stack([self.text.embed(text) for text in row]).mean(0) for row in prompts]
        self._check_distinct(labels, means)
        model = shared_copy(self)
        model.labels = tuple(labels)
        model.embeddings = F.normalize(torch.stack(means), dim=-1).to(self.device)
        model.notices = self.notices_except(About.PROMPTS)
        limit = f"the model's {self.text.length} tokens"
        model.notices += tuple(
            Notice(About.PROMPTS, f'The prompt for "{label[:40]}" was cut to {limit}.')
            for label, row in zip(labels, prompts, strict=True)
            if any(map(self.text.is_cut, row))
        )
        return model

    def _check_distinct(self, labels: Sequence[str], embeddings: Sequence[Tensor]) -> None:
        """A tokenizer drops the characters that it does not know, and such labels would tie."""
        first_with: dict[bytes, str] = {}
        for label, embedding in zip(labels, embeddings, strict=True):
            other = first_with.setdefault(embedding.numpy().tobytes(), label)
            if other.casefold().split() != label.casefold().split():
                raise InputError(
                    f'{self.name} cannot tell "{other[:40]}" from "{label[:40]}": its tokenizer '
                    "reads them alike. Use other words, in a language that it knows."
                )

    def _check_templates_fit(self, labels: Sequence[str]) -> None:
        """Prompts that are cut before their labels are all the same, and rank nothing."""
        for template, label in product(self.templates, labels):
            before, first_word = template.partition("{}")[0], label.partition(" ")[0]
            if self.text.is_cut(before + first_word[:12]):
                raise InputError(
                    f'The template "{template[:40]}…" is too long: {self.name} reads '
                    f'{self.text.length} tokens, and would not reach "{label[:40]}". Shorten it.'
                )

    def require_labels(self) -> None:
        if not self.labels:
            raise InputError(f'{self.name} is a zero-shot model: give it labels, as in "cat,dog".')

    def patch_logits(
        self, pixels: Pixels
    ) -> tuple[Float[Tensor, " classes"], Float[Tensor, "patches classes"]]:
        """One image's logits, and those that each of its patches gives when read out alone."""
        raise NotImplementedError

    def compare(self, embedded: Float[Tensor, "batch width"]) -> Logits:
        """The scaled cosine between each image and each label."""
        image = F.normalize(embedded.float(), dim=-1)
        # The scale is about 100, too much for a cosine that was rounded to bfloat16.
        with torch.autocast(image.device.type, enabled=False):
            return self.scale * image @ self.embeddings.T + self.bias
