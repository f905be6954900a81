"""CLIP and SigLIP as classifiers over labels that the user types."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel, Logits, TokenLayout, Tokens
from vitdemo.models.preprocess import Pixels, Preprocess

DEFAULT_TEMPLATE = "a photo of a {}."


class TextTower:
    """Embeds each prompt once. It is no `nn.Module`, so that the image model does not carry it."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.encoder = network.text_model
        self.projection = getattr(network, "text_projection", nn.Identity())
        self.tokenizer = tokenizer
        self.length = network.config.text_config.max_position_embeddings
        # SigLIP reads the last position, so it needs the full padding that it was trained with.
        self.padding = "max_length" if network.config.model_type == "siglip" else False
        self._tokenizing = threading.Lock()  # a call rewrites the tokenizer's padding settings
        self.embed = lru_cache(maxsize=8192)(self._embed)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def is_cut(self, prompt: str) -> bool:
        with self._tokenizing:
            return len(self.tokenizer(prompt.lower(), verbose=False).input_ids) > self.length

    @torch.no_grad()
    def _embed(self, prompt: str) -> Float[Tensor, " width"]:
        with self._tokenizing:
            ids = self.tokenizer(
                [prompt.lower()], padding=self.padding, truncation=True, max_length=self.length
            ).input_ids
        ids = torch.tensor(ids, device=next(self.encoder.parameters()).device)
        return F.normalize(self.projection(self.encoder(ids).pooler_output)[0], dim=0)


class ZeroShot(ImageModel):
    """The image tower, with the labels' text embeddings as its head."""

    embeddings: Float[Tensor, "classes width"]

    def __init__(self, name: str, network: Any, tokenizer: Any, preprocess: Preprocess) -> None:
        super().__init__(name, preprocess, labels=())
        self.independent_scores = siglip = network.config.model_type == "siglip"
        self.vision = network.vision_model
        self.projection = getattr(network, "visual_projection", nn.Identity())
        self.text = TextTower(network, tokenizer)
        self.scale = network.logit_scale.exp().item()
        self.bias = network.logit_bias.item() if siglip else 0.0
        self.register_buffer("embeddings", torch.empty(0))
        height, width = preprocess.size
        patch = network.config.vision_config.patch_size
        grid = (height // patch, width // patch)
        self.layout = TokenLayout(grid, 0, "attention") if siglip else TokenLayout(grid, 1, "token")

    def with_labels(
        self, labels: Sequence[str], templates: Sequence[str] = (DEFAULT_TEMPLATE,)
    ) -> Self:
        """A classifier over `labels`. Several templates are averaged, as in the CLIP paper."""
        if isinstance(labels, str) or not labels:
            raise InputError('Give a list of labels, such as "cat" and "dog".')
        if not templates or not all("{}" in template for template in templates):
            raise InputError(f'Each template needs {{}} for the label, as in "{DEFAULT_TEMPLATE}"')
        prompts = [[template.replace("{}", label) for template in templates] for label in labels]
        means = [torch.stack([self.text.embed(text) for text in row]).mean(0) for row in prompts]
        model = self.twin()
        model.labels = tuple(labels)
        model.embeddings = F.normalize(torch.stack(means), dim=-1).to(self.device)
        model.notices = tuple(
            f'The prompt for "{label[:40]}" was cut to the model\'s {self.text.length} tokens.'
            for label, row in zip(labels, prompts, strict=True)
            if any(map(self.text.is_cut, row))
        )
        return model

    def require_labels(self) -> None:
        if not self.labels:
            raise InputError(f'{self.name} is a zero-shot model: give it labels, as in "cat,dog".')

    def forward(self, pixels: Pixels) -> Logits:
        self.require_labels()
        return self._compare(self.vision(self.normalise(pixels)).pooler_output)

    @property
    def blocks(self) -> Any:
        return self.vision.encoder.layers

    def read_out(self, tokens: Tokens) -> Logits:
        tokens = self.vision.post_layernorm(tokens)
        pooled = self.vision.head(tokens) if hasattr(self.vision, "head") else tokens[:, 0]
        return self._compare(pooled)

    def _compare(self, pooled: Float[Tensor, "batch width"]) -> Logits:
        image = F.normalize(self.projection(pooled).float(), dim=-1)
        # The scale is about 100, too much for a cosine that was rounded to bfloat16.
        with torch.autocast(image.device.type, enabled=False):
            return self.scale * image @ self.embeddings.T + self.bias
