"""transformers' CLIP and SigLIP."""

import threading
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.models.base import Logits, TokenLayout, Tokens
from vitdemo.models.hooks import first_tensor, input_and_logits, output_and_logits
from vitdemo.models.preprocess import Pixels, Preprocess
from vitdemo.models.zero_shot import TextTower, ZeroShot


class _Text(TextTower):
    def __init__(
        self, network: Any, tokenizer: Any, projection: nn.Module, padding: str | bool
    ) -> None:
        super().__init__(network.text_model, network.config.text_config.max_position_embeddings)
        self.tokenizer, self.projection, self.padding = tokenizer, projection, padding
        self._tokenizing = threading.Lock()  # a call rewrites the tokenizer's padding settings

    def move_to(self, device: torch.device) -> None:
        self.encoder.to(device)
        self.projection.to(device)

    def is_cut(self, prompt: str) -> bool:
        with self._tokenizing:
            return len(self.tokenizer(prompt.lower(), verbose=False).input_ids) > self.length

    @torch.no_grad()
    def encode(self, prompt: str) -> Float[Tensor, " width"]:
        with self._tokenizing:
            ids = self.tokenizer(
                [prompt.lower()], padding=self.padding, truncation=True, max_length=self.length
            ).input_ids
        ids = torch.tensor(ids, device=next(self.encoder.parameters()).device)
        return F.normalize(self.projection(self.encoder(ids).pooler_output)[0], dim=0).cpu()


class TransformersZeroShot(ZeroShot):
    reads_patches = True

    def __init__(
        self, name: str, network: Any, preprocess: Preprocess, text: _Text, bias: float
    ) -> None:
        super().__init__(name, preprocess, text, network.logit_scale.exp().item(), bias)
        self.network = network.vision_model
        self.projection: nn.Module = nn.Identity()
        patch = network.config.vision_config.patch_size
        self.grid = (preprocess.size[0] // patch, preprocess.size[1] // patch)

    def forward(self, pixels: Pixels) -> Logits:
        self.require_labels()
        return self.compare(self.projection(self.network(self.normalise(pixels)).pooler_output))

    @property
    def blocks(self) -> Any:
        return self.network.encoder.layers

    def feature_map(self, pixels: Pixels) -> tuple[Tensor, Logits]:
        return output_and_logits(self, self.blocks[-1].layer_norm1, pixels)


class Clip(TransformersZeroShot):
    def __init__(self, name: str, network: Any, tokenizer: Any, preprocess: Preprocess) -> None:
        text = _Text(network, tokenizer, network.text_projection, padding=False)
        super().__init__(name, network, preprocess, text, bias=0.0)
        self.projection = network.visual_projection
        self.layout = TokenLayout(self.grid, 1, "token")

    def read_out(self, tokens: Tokens) -> Logits:
        return self.compare(self.projection(self.network.post_layernorm(tokens[:, 0])))

    def patch_logits(self, pixels: Pixels) -> tuple[Tensor, Tensor]:
        """A token that passes the last block alone gets its own value back, unmixed: MaskCLIP."""
        tokens, logits = input_and_logits(self, self.blocks[-1], pixels)
        alone = first_tensor(self.blocks[-1](tokens[0, 1:, None], None))
        return logits[0], self.read_out(alone)


class Siglip(TransformersZeroShot):
    independent_scores = True

    def __init__(self, name: str, network: Any, tokenizer: Any, preprocess: Preprocess) -> None:
        # It reads a text's last position, so it needs the full padding that it was trained with.
        text = _Text(network, tokenizer, nn.Identity(), padding="max_length")
        super().__init__(name, network, preprocess, text, network.logit_bias.item())
        self.layout = TokenLayout(self.grid, 0, "attention")

    def read_out(self, tokens: Tokens) -> Logits:
        return self.compare(self.network.head(self.network.post_layernorm(tokens)))

    def patch_logits(self, pixels: Pixels) -> tuple[Tensor, Tensor]:
        tokens, logits = output_and_logits(self, self.blocks[-1], pixels)
        return logits[0], self.read_out(tokens[0, :, None])
