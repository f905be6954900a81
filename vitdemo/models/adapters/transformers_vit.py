"""transformers' ViT and DINOv2 weights, moved into timm's module: the tools know one structure."""

from typing import Any

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

DINOV2 = {"dinov2": "Dinov2Model", "dinov2_with_registers": "Dinov2WithRegistersModel"}
# timm's name for a part of a block, and the names that transformers' two models give it.
BLOCK_PARTS = {
    "norm1": ("layernorm_before", "norm1"),
    "norm2": ("layernorm_after", "norm2"),
    "attn.proj": ("attention.o_proj",),
    "mlp.fc1": ("mlp.fc1",),
    "mlp.fc2": ("mlp.fc2",),
}


def is_plain_vit(config: Any) -> bool:
    if config.model_type in DINOV2:  # its classifier reads CLS and the mean patch, unlike timm's
        return not config.use_swiglu_ffn and config.architectures == [DINOV2[config.model_type]]
    return config.model_type == "vit" and config.hidden_act == "gelu"


def to_timm(source: Any, size: tuple[int, int]) -> VisionTransformer:
    config, trunk = source.config, source.base_model
    head = getattr(source, "classifier", None)
    layers = trunk.layers if hasattr(trunk, "layers") else trunk.encoder.layer
    has_registers = config.model_type == "dinov2_with_registers"
    with torch.device("meta"):
        network = VisionTransformer(
            img_size=size,
            patch_size=config.patch_size,
            in_chans=config.num_channels,
            num_classes=head.out_features if head else 0,
            embed_dim=config.hidden_size,
            depth=config.num_hidden_layers,
            num_heads=config.num_attention_heads,
            qkv_bias=config.qkv_bias,
            init_values=getattr(config, "layerscale_value", None),
            reg_tokens=config.num_register_tokens if has_registers else 0,
            no_embed_class=has_registers,
        )
    embeddings = trunk.embeddings
    network.patch_embed.proj = embeddings.patch_embeddings.projection
    grid = tuple(network.patch_embed.grid_size)
    positions = _resample(embeddings.position_embeddings, grid, antialias=has_registers)
    if has_registers:  # they have no position, so in timm's form no prefix token has one
        network.cls_token = nn.Parameter(embeddings.cls_token + positions[:, :1])
        network.reg_token = embeddings.register_tokens if config.num_register_tokens else None
        network.pos_embed = nn.Parameter(positions[:, 1:])
    else:
        network.cls_token, network.pos_embed = embeddings.cls_token, nn.Parameter(positions)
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


def _resample(positions: Tensor, grid: tuple[int, ...], *, antialias: bool) -> Tensor:
    """Bicubic, as transformers does it. timm's own resampling differs."""
    cls, patches = positions[:, :1], positions[:, 1:]
    if patches.shape[1] == grid[0] * grid[1]:
        return positions.detach()
    if round(patches.shape[1] ** 0.5) ** 2 != patches.shape[1]:
        raise ValueError("its processor gives another size than the one that it was built for")
    side = round(patches.shape[1] ** 0.5)
    square = patches.mT.unflatten(2, (side, side))
    resampled = F.interpolate(square, grid, mode="bicubic", antialias=antialias)
    return torch.cat([cls, resampled.flatten(2).mT], dim=1).detach()
