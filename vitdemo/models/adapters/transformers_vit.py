"""transformers' ViT and DINOv2 weights, moved into timm's module: the tools know one structure."""

from typing import Any

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

# timm's name for a part of a block, and the names that transformers' two models give it.
BLOCK_PARTS = {
    "norm1": ("layernorm_before", "norm1"),
    "norm2": ("layernorm_after", "norm2"),
    "attn.proj": ("attention.o_proj",),
    "mlp.fc1": ("mlp.fc1",),
    "mlp.fc2": ("mlp.fc2",),
}


def is_plain_vit(config: Any) -> bool:
    if config.model_type == "dinov2":  # its classifier reads CLS and the mean patch, unlike timm's
        return not config.use_swiglu_ffn and config.architectures == ["Dinov2Model"]
    return config.model_type == "vit" and config.hidden_act == "gelu"


def to_timm(source: Any, size: tuple[int, int]) -> VisionTransformer:
    config, trunk = source.config, source.base_model
    head = getattr(source, "classifier", None)
    layers = trunk.layers if hasattr(trunk, "layers") else trunk.encoder.layer
    with torch.device("meta"):
        network = VisionTransformer(
            img_size=size,
            patch_size=config.patch_size,
            num_classes=head.out_features if head else 0,
            embed_dim=config.hidden_size,
            depth=config.num_hidden_layers,
            num_heads=config.num_attention_heads,
            qkv_bias=config.qkv_bias,
            init_values=getattr(config, "layerscale_value", None),
        )
    embeddings = trunk.embeddings
    network.patch_embed.proj = embeddings.patch_embeddings.projection
    network.cls_token = embeddings.cls_token
    network.pos_embed = nn.Parameter(
        _resample(embeddings.position_embeddings, tuple(network.patch_embed.grid_size))
    )
    network.norm = trunk.layernorm
    network.head = head or nn.Identity()
    for block, layer in zip(network.blocks, layers, strict=True):
        _move_block(block, layer)
    return network


def _move_block(block: Any, layer: Any) -> None:
    parts = dict(layer.named_modules())
    for ours, theirs in BLOCK_PARTS.items():
        block.set_submodule(ours, next(parts[name] for name in theirs if name in parts))
    query, key, value = (parts[f"attention.{letter}_proj"].state_dict() for letter in "qkv")
    packed = {name: torch.cat([query[name], key[name], value[name]]) for name in query}
    block.attn.qkv.load_state_dict(packed, assign=True)
    if "layer_scale1" in parts:
        block.ls1.gamma, block.ls2.gamma = layer.layer_scale1.lambda1, layer.layer_scale2.lambda1


def _resample(positions: Tensor, grid: tuple[int, ...]) -> Tensor:
    """Bicubic without antialiasing, as transformers does it. timm's own resampling differs."""
    cls, patches = positions[:, :1], positions[:, 1:]
    if patches.shape[1] == grid[0] * grid[1]:
        return positions.detach()
    side = round(patches.shape[1] ** 0.5)
    resampled = F.interpolate(patches.mT.unflatten(2, (side, side)), grid, mode="bicubic")
    return torch.cat([cls, resampled.flatten(2).mT], dim=1).detach()
