"""open_clip's models, in which form robust CLIP models are published. It is an extra."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.errors import InputError, some_of
from vitdemo.models.adapters.generic import Measured
from vitdemo.models.base import Logits
from vitdemo.models.contract import TRIAL_LABELS
from vitdemo.models.files import questions
from vitdemo.models.files.reshaping import Weights, fill
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Pixels
from vitdemo.models.probing import probed
from vitdemo.models.zero_shot import TextTower, ZeroShot

HUB = "hf-hub:"
NAME = re.compile(r"((?:ViT|RN|EVA|MobileCLIP|ViTamin)[\w-]+|convnext_\w+(?=:))(?::([\w.-]+))?")


class _Text(TextTower):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__(network, tokenizer.context_length)
        self.network, self.tokenizer = network, tokenizer

    def is_cut(self, prompt: str) -> bool:
        return torch.equal(*self.tokenizer([prompt, f"{prompt} more"]))

    @torch.no_grad()
    def encode(self, prompt: str) -> Float[Tensor, " width"]:
        return F.normalize(self.network.encode_text(self.tokenizer([prompt]))[0], dim=0)


class OpenClip(Measured, ZeroShot):
    allows_bfloat16 = True

    def forward(self, pixels: Pixels) -> Logits:
        self.require_labels()
        return self.compare(self.network(self.normalise(pixels)))


def open_model(name: str, source: str) -> ZeroShot:
    library, tag, quick_gelu = _library(name), None, False
    if Path(source).is_dir():
        source = f"local-dir:{source}"
    elif named := NAME.fullmatch(source):
        source, tag = named.groups()
        if tag not in (tags := library.list_pretrained_tags_by_model(source)):
            choices = some_of(f"{source}:{each}" for each in tags) or "another model"
            raise InputError(f"open_clip has no weights called {name}. Try {choices}.")
        # For OpenAI's weights under the plain name, open_clip only warns and takes GELU.
        quick_gelu = library.get_pretrained_cfg(source, tag).get("quick_gelu", False)
    else:
        source = HUB + source.removeprefix(HUB)
    network, _, transform = library.create_model_and_transforms(
        source, tag, require_pretrained=True, force_quick_gelu=quick_gelu
    )
    return _zero_shot(name, network, transform, library.get_tokenizer(source))


def knows(arch: str) -> bool:
    return bool(NAME.fullmatch(arch)) and arch in _library(arch).list_models()


def weight_names(options: ModelOptions) -> set[str]:
    questions.check_questions(options, "quick_gelu")
    with torch.device("meta"):
        return set(_untrained(options, "meta")[0].state_dict())


def from_weights(
    name: str, weights: Weights, options: ModelOptions, arguments: Mapping[str, Any]
) -> ZeroShot:
    arch, library = questions.architecture(options), _library(name)
    network, _, transform = _untrained(options, "cpu")
    fill(network, weights)
    has_twin = f"{arch}-quickgelu" in library.list_models()
    if has_twin and questions.answer_to("quick_gelu", options) is None:
        yes, no = (questions.with_answer(options, "quick_gelu", it) for it in (True, False))
        raise InputError(
            f"{name} does not record whether it uses QuickGELU. If training began from OpenAI's, "
            f"MetaCLIP's or DFN's weights, give {yes}. Otherwise give {no}."
        )
    return _zero_shot(name, network, transform, library.get_tokenizer(arch))


def _untrained(options: ModelOptions, device: str) -> tuple[Any, Any, Any]:
    arch = questions.architecture(options)
    library = _library(arch)
    # Without weights, open_clip would take OpenAI's preprocessing, even for SigLIP.
    tags = library.list_pretrained_tags_by_model(arch)
    published = [library.get_pretrained_cfg(arch, tag) for tag in tags]
    agreed = {
        f"image_{key}": published[0][key]
        for key in ("mean", "std", "interpolation", "resize_mode")
        if len({each[key] for each in published}) == 1
    }
    quick_gelu = bool(questions.answer_to("quick_gelu", options))
    return library.create_model_and_transforms(
        arch, device=device, pretrained_text=False, force_quick_gelu=quick_gelu, **agreed
    )


def _library(name: str) -> Any:
    if not find_spec("open_clip"):
        raise InputError(f"{name} is an open_clip model: run `pip install open_clip_torch`.")
    import open_clip

    return open_clip


def _zero_shot(name: str, network: Any, transform: Any, tokenizer: Any) -> ZeroShot:
    network.eval().requires_grad_(False)
    has_bias = network.logit_bias is not None
    model = OpenClip(
        name,
        probed(name, transform, 3),
        _Text(network, tokenizer),
        scale=network.logit_scale.exp().item(),
        bias=network.logit_bias.item() if has_bias else 0.0,
    )
    model.network = network.visual
    network.visual = nn.Identity()  # what is left is the text tower, which stays on the CPU
    model.independent_scores = has_bias
    trial = model.eval().with_labels(TRIAL_LABELS)
    trial.measure()
    for fact in ("differentiable", "last_grid", "stack", "layout", "has_feature_map"):
        setattr(model, fact, getattr(trial, fact))
    return model
