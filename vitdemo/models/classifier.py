"""Classifiers: timm's networks, our own (which share their structure), and transformers'."""

from collections.abc import Sequence
from typing import Any

from timm.data import ImageNetInfo

from vitdemo.models.base import ImageModel, Logits, TokenLayout, Tokens
from vitdemo.models.preprocess import Pixels, Preprocess


class Classifier(ImageModel):
    """A network with timm's structure. With no labels it is a backbone, and gives features."""

    def __init__(
        self, name: str, network: Any, preprocess: Preprocess, labels: Sequence[str]
    ) -> None:
        super().__init__(name, preprocess, labels)
        self.network = network
        self.layout = _layout(network)
        if len(labels) == 1000 and labels[0].startswith("tench"):
            self.label_ids = tuple(ImageNetInfo().label_names())
            self.labels = tuple(synonyms.split(",")[0] for synonyms in labels)

    def forward(self, pixels: Pixels) -> Logits:
        return self.network(self.normalise(pixels))

    @property
    def blocks(self) -> Any:
        return self.network.blocks

    def read_out(self, tokens: Tokens) -> Logits:
        return self.network.forward_head(self.network.norm(tokens))


class TransformersClassifier(Classifier):
    """Any other image classifier of transformers, wrapped as it is."""

    def forward(self, pixels: Pixels) -> Logits:
        return self.network(pixel_values=self.normalise(pixels)).logits


def _layout(network: Any) -> TokenLayout | None:
    parts = ("patch_embed", "blocks", "norm", "num_prefix_tokens")
    if not all(hasattr(network, part) for part in parts):
        return None
    grid, prefix = tuple(network.patch_embed.grid_size), network.num_prefix_tokens
    if getattr(network, "attn_pool", None) is not None:
        return TokenLayout(grid, prefix, "attention")
    if network.global_pool == "token":
        return TokenLayout(grid, prefix, "token", 2 if hasattr(network, "head_dist") else 1)
    return TokenLayout(grid, prefix, "mean")
