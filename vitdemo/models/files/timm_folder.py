"""A classifier as a folder that timm opens, and that can be uploaded to the Hub as it is."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import save
from timm.models import VisionTransformer
from torch import Tensor, nn

from vitdemo.errors import InputError, some_of
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.files.checkpoint import CARD, CONFIG, WEIGHTS
from vitdemo.models.networks.cnn import CNN
from vitdemo.models.networks.vit import ViT
from vitdemo.models.preprocess import Pixels

FRONT_MATTER = """\
---
library_name: timm
pipeline_tag: image-classification
tags:
- timm
- image-classification
---

"""
HOW_TO_OPEN = """\
```python
import timm

model = timm.create_model("local-dir:FOLDER", pretrained=True).eval()  # or "hf-hub:OWNER/NAME"
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
logits = model(transform(photo)[None])
labels = model.pretrained_cfg["label_names"]
```"""
SIZES = {384: "small", 768: "base", 1024: "large"}  # by width
LAYER_NORM_EPS = 1e-6  # in timm's ViT, where a config cannot change it
Weights = dict[str, Tensor]


def check_possible(model: ImageModel) -> None:
    if lacking := _lacking_in_timm(model):
        raise InputError(
            f"{model.name} cannot become a timm folder, as timm lacks {lacking}. "
            "Convert it to a file that ends in .onnx."
        )


def _lacking_in_timm(model: ImageModel) -> str | None:
    if not isinstance(model, TimmClassifier):
        return "its architecture"
    if isinstance(model.network, CNN):
        return "its architecture, the six-layer CNN"
    if model.preprocess.bgr:
        return "a way to state that its input has blue first"
    if not isinstance(model.network, ViT):
        return None
    variants = {
        "the depthwise convolution in its MLPs": model.network.config.depthwise,
        "its post-norm blocks": model.network.config.post_norm,
        "its MLP head": isinstance(model.network.head, nn.Sequential),
    }
    return some_of(name for name, is_used in variants.items() if is_used) or None


def write(model: Any, folder: Path, card: str) -> None:
    network = model.network
    if isinstance(network, ViT):
        config, weights = _of_our_vit(network)
    elif isinstance(network, VisionTransformer) and not hasattr(network, "pretrained_cfg"):
        config, weights = _of_a_moved_vit(network)
    else:
        timm.models.save_for_hf(network, folder, safe_serialization=True)
        config, weights = json.loads((folder / CONFIG).read_bytes()), network.state_dict()
        (folder / WEIGHTS).unlink()  # only its owner could read it
        if model.layout:
            config.setdefault("model_args", {})["img_size"] = model.preprocess.size

    labels = model.labels[1:] if model.binary else model.labels
    stated = config.get("pretrained_cfg", {})
    outdated = ("test_input_size", "test_crop_pct", "label_names", "label_descriptions")
    stated = {name: value for name, value in stated.items() if name not in outdated}
    config.pop("label_descriptions", None)
    config |= {
        "num_classes": len(labels),
        "label_names": labels,
        "pretrained_cfg": stated | _input_config(model) | {"num_classes": len(labels)},
    }
    (folder / CONFIG).write_text(json.dumps(config, indent=1) + "\n", encoding="utf-8")
    tensors = {name: tensor.contiguous() for name, tensor in weights.items()}
    (folder / WEIGHTS).write_bytes(save(tensors, {"format": "pt"}))
    (folder / CARD).write_text(FRONT_MATTER + card, encoding="utf-8", errors="replace")


def _input_config(model: ImageModel) -> dict[str, Any]:
    preprocess = model.preprocess
    return {
        "input_size": (preprocess.channels, *preprocess.size),
        "mean": preprocess.mean,
        "std": preprocess.std,
        "interpolation": preprocess.interpolation,
        "crop_pct": preprocess.crop,
        "crop_mode": "center" if preprocess.keep_aspect else "squash",
    }


def _vit_config(architecture: str, **model_args: Any) -> dict[str, Any]:
    parts = {"fixed_input_size": True, "first_conv": "patch_embed.proj", "classifier": "head"}
    return {"architecture": architecture, "model_args": model_args, "pretrained_cfg": parts}


def _of_our_vit(network: ViT) -> tuple[dict[str, Any], Weights]:
    """timm's patch projection is the same matrix, in the shape of a convolution."""
    shape, weights = network.config, network.state_dict()
    filters = weights["patch_embed.proj.weight"].unflatten(1, (3, shape.patch, shape.patch))
    config = _vit_config(
        "vit_tiny_patch16_224",
        img_size=shape.size,
        patch_size=shape.patch,
        embed_dim=shape.width,
        depth=shape.depth,
        num_heads=shape.heads,
        mlp_ratio=shape.mlp_ratio,
        pos_embed="learn" if shape.positions else "none",
    )
    return config, weights | {"patch_embed.proj.weight": filters}


def _of_a_moved_vit(network: Any) -> tuple[dict[str, Any], Weights]:
    """A ViT or DINOv2 of transformers, which was moved into timm's module when it was loaded."""
    block, width = network.blocks[0], network.embed_dim
    is_dinov2, size = not isinstance(block.ls1, nn.Identity), SIZES.get(width, "small")
    registers = network.num_reg_tokens
    architecture = f"vit_{size}_patch16_224"
    if is_dinov2:
        architecture = f"vit_{size}_patch14{'_reg4' if registers else ''}_dinov2"
    config = _vit_config(
        architecture,
        img_size=network.patch_embed.img_size,
        patch_size=network.patch_embed.patch_size[0],
        in_chans=network.patch_embed.proj.in_channels,
        embed_dim=width,
        depth=len(network.blocks),
        num_heads=block.attn.num_heads,
        mlp_ratio=block.mlp.fc1.out_features / width,
        qkv_bias=block.attn.qkv.bias is not None,
        reg_tokens=registers,
        no_embed_class=network.no_embed_class,
    )
    return config, _for_timms_eps(network.state_dict(), network.norm.eps)


def _for_timms_eps(weights: Weights, eps: float) -> Weights:
    """LayerNorm(s x) with an eps of s² e equals LayerNorm(x) with e.

    So all that is added to the tokens is scaled by s, and timm computes the same function.
    """
    scale = (LAYER_NORM_EPS / eps) ** 0.5
    first = ("cls_token", "reg_token", "pos_embed", "patch_embed.")
    return {
        name: tensor * scale
        if name.startswith(first) or ".attn.proj." in name or ".mlp.fc2." in name
        else tensor
        for name, tensor in weights.items()
    }


def read(folder: Path, model: Any) -> Callable[[Pixels], Logits]:
    """The folder as timm opens it, with the normalisation that timm finds there."""
    network = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(network)
    mean, std = (torch.tensor(config[name]).view(-1, 1, 1) for name in ("mean", "std"))
    return lambda pixels: model.as_logits(network((pixels - mean) / std))
