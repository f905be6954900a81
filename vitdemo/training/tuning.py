"""Which weights of a pretrained network are trained."""

import re
from typing import Any, Literal

from timm.layers import PatchDropout
from timm.models import VisionTransformer, group_parameters
from torch import Tensor, nn

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.files.checkpoint import head_names
from vitdemo.training.run import trained_state

Tuning = Literal["head", "last", "lora", "all"]


def unfreeze(network: Any, tuning: Tuning, *, blocks: int, rank: int) -> None:
    names = head_names(network)
    if tuning == "lora":
        add_lora(network, rank, skip=names)
    elif tuning == "last":
        names |= _last_blocks(network, blocks)
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(tuning == "all" or name in names or ".lora_" in name)


def last_layers(network: Any) -> list[Any]:
    """The layer that gives the logits. A distilled model has two, and takes their mean."""
    heads = network.get_classifier()
    heads = heads if isinstance(heads, tuple) else (heads,)
    return [
        [layer for layer in head.modules() if isinstance(layer, nn.Linear | nn.Conv2d)][-1]
        for head in heads
    ]


def zero_head(network: nn.Module) -> None:
    """A random head would send noise back through the trunk in the first steps."""
    for name in head_names(network):
        nn.init.zeros_(network.get_parameter(name))


def drop_patches(network: nn.Module, share: float) -> None:
    """In training, leaves out a random share of each image's patches (Liu et al. 2023)."""
    if not isinstance(network, VisionTransformer):
        raise InputError(f"{setting('drop_patches')} needs a pretrained plain ViT, like dinov2-s.")
    network.patch_drop = PatchDropout(share, network.num_prefix_tokens)


def changed_weights(network: nn.Module) -> dict[str, Tensor]:
    """What a checkpoint stores. LoRA's factors go under `<layer>.lora_A` and `<layer>.lora_B`."""
    state = trained_state(network)
    return {name.removesuffix(".default.weight"): tensor for name, tensor in state.items()}


def _last_blocks(network: Any, count: int) -> set[str]:
    """The parameters of the last `count` blocks, and of the norms that follow them."""
    groups = _parameter_groups(network)
    numbered = [index for index, names in enumerate(groups) if re.search(r"\.\d+\.", names[0])]
    if count > len(numbered):
        raise InputError(
            f"It has {len(numbered)} blocks, so {setting('blocks')} cannot be {count}."
        )
    names = [name for name, _ in network.named_parameters()]
    return set(names[names.index(groups[numbered[-count]][0]) :])


def _parameter_groups(network: Any) -> list[list[str]]:
    """The names of the parameters, stage by stage from the input."""
    ours = {"blocks": r"^blocks\.(\d+)"}
    matcher = network.group_matcher() if hasattr(network, "group_matcher") else ours
    return list(group_parameters(network, matcher).values())


def _call_every_layer(network: nn.Module) -> None:
    """EVA and BEiT would otherwise read a layer's weight directly, and so miss a LoRA adapter."""
    layer: Any
    for layer in network.modules():
        if hasattr(layer, "qkv_bias_separate"):
            layer.qkv_bias_separate = True


def add_lora(network: nn.Module, rank: int, *, skip: set[str]) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    layers: dict[str, Any] = {n: m for n, m in network.named_modules() if f"{n}.weight" not in skip}
    linear = [n for n, m in layers.items() if type(m) is nn.Linear and "patch_embed" not in n]
    convolutions = [n for n, m in layers.items() if type(m) is nn.Conv2d and m.groups == 1]
    targets = linear or convolutions
    most = max(min(layers[name].weight.flatten(1).shape) for name in targets)
    if rank > most:
        raise InputError(
            f"No layer has a rank above {most}, so {setting('rank')} cannot be {rank}."
        )
    _call_every_layer(network)
    # With alpha equal to the rank the update is plainly B A, which is how a checkpoint merges it.
    config = LoraConfig(r=rank, lora_alpha=rank, target_modules=targets)
    inject_adapter_in_model(config, network)
