"""Classifiers: timm's networks, our own (which share their structure), and transformers'."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

from vitdemo.errors import InputError, some_of
from vitdemo.models.base import ImageModel, Logits, TokenLayout, Tokens
from vitdemo.models.labels import imagenet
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
            self.label_ids = tuple(imagenet().label_names())
            self.labels = tuple(synonyms.split(",")[0] for synonyms in labels)

    def set_size(self, size: tuple[int, int]) -> None:
        """A CNN takes any size, and timm resamples a ViT's position embeddings."""
        if hasattr(self.network, "set_input_size"):
            self.network.set_input_size(img_size=size)
        elif hasattr(self.network, "patch_embed"):
            raise InputError(f"{self.name} works at {self.preprocess.size[0]} px only.")
        self.layout = _layout(self.network)

    def with_labels(self, labels: Sequence[str]) -> Self:
        """The same model, with these names for its outputs."""
        if len(labels) != len(self.labels):
            given = f"{len(labels)} labels were given ({some_of(labels, 3)})"
            raise InputError(f"{self.name} has {len(self.labels)} outputs, but {given}.")
        model = copy(self)
        model.labels, model.label_ids = tuple(labels), ()
        model.notices = tuple(notice for notice in self.notices if "ImageNet" not in notice)
        return model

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


def from_timm(name: str, network: Any, labels: Sequence[str] | None = None) -> Classifier:
    import timm

    config = timm.data.resolve_model_data_config(network)
    # The data config keeps the pretrained size even where the network was built for another.
    size = getattr(getattr(network, "patch_embed", None), "img_size", None)
    preprocess = Preprocess.from_timm(config, tuple(size or config["input_size"][1:]))
    return Classifier(name, network, preprocess, labels or _timm_labels(network))


def _timm_labels(network: Any) -> list[str]:
    import timm

    classes = range(network.num_classes)
    if len(names := network.pretrained_cfg.get("label_names") or ()) == len(classes):
        return list(names)
    if subset := timm.data.infer_imagenet_subset(network):
        return list(map(timm.data.ImageNetInfo(subset).index_to_description, classes))
    return [f"class {index}" for index in classes]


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
