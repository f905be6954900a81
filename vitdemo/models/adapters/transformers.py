"""What transformers publishes."""

import threading
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModelForImageClassification,
    AutoProcessor,
    AutoTokenizer,
)

from vitdemo.errors import InputError, some_of
from vitdemo.models.adapters import generic
from vitdemo.models.adapters.timm import TimmClassifier, from_timm
from vitdemo.models.adapters.transformers_captioners import Blip, ChatCaptioner
from vitdemo.models.adapters.transformers_vit import is_plain_vit, to_timm
from vitdemo.models.adapters.transformers_zero_shot import Clip, Siglip
from vitdemo.models.base import Model
from vitdemo.models.classifier import Classifier
from vitdemo.models.labels import numbered_labels
from vitdemo.models.preprocess import Preprocess
from vitdemo.models.probing import probed
from vitdemo.notices import About, Notice

CAPTIONERS = {"blip": Blip, "idefics3": ChatCaptioner, "smolvlm": ChatCaptioner}
ZERO_SHOT = {"clip": Clip, "siglip": Siglip}
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
LOADING = threading.Lock()  # meanwhile transformers stops the tying of weights, in every thread


def open_model(name: str, source: str, device: torch.device) -> Model:
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    if config.model_type in CAPTIONERS:
        network = weights_of(transformers.AutoModelForImageTextToText, source)
        return CAPTIONERS[config.model_type](name, network, AutoProcessor.from_pretrained(source))
    if classifies(config) or is_plain_vit(config) or config.model_type == "timm_wrapper":
        # DeiT, LeViT and Perceiver have several heads, so the class is the one that was saved.
        kind = getattr(transformers, config.architectures[0], None) if classifies(config) else None
        auto = AutoModelForImageClassification if classifies(config) else transformers.AutoModel
        return as_classifier(name, weights_of(kind or auto, source), source)
    if config.model_type not in ZERO_SHOT:
        raise InputError(f"{name} is a {config.model_type} model, which vitdemo cannot show.")
    network = weights_of(transformers.AutoModel, source).to(device)
    preprocess, notices = _preprocess(name, network, source)
    model = ZERO_SHOT[config.model_type](
        name, network, AutoTokenizer.from_pretrained(source), preprocess
    )
    return model.with_notice(*notices)


def as_classifier(name: str, network: Any, *sources: str) -> Classifier:
    """Its processor is that of the first of the `sources` that has one."""
    config, has_head = network.config, "ForImageClassification" in type(network).__name__
    labels = _labels(config) if has_head else []
    if config.model_type == "timm_wrapper":
        from timm.data import resolve_data_config

        # What the file leaves out is timm's default, as for its processor, and not the network's.
        stated = config.pretrained_cfg
        network.timm_model.pretrained_cfg |= stated | resolve_data_config(stated)
        return _with_its_head(from_timm(name, network.timm_model, labels), config)
    preprocess, notices = _preprocess(name, network, *sources)
    model: Classifier
    if is_plain_vit(config) and not (has_head and config.model_type != "vit"):
        model = TimmClassifier(name, to_timm(network, preprocess.size), preprocess, labels)
    else:
        model = generic.measured(name, network, preprocess, labels)
    return _with_its_head(model, config).with_notice(*notices)


def wrap_module(
    name: str, module: Any, size: tuple[int, int] | None, channels: int
) -> Classifier | None:
    if "ForImageClassification" not in type(module).__name__:
        raise InputError(
            f"{name} is no image classifier. Save it and its processor with save_pretrained, and "
            "give that folder to vitdemo.load."
        )
    config = module.config
    if not (size := size or _built_for(config)):
        return None
    if module._supports_sdpa:  # the recorder sees no other kind of attention
        module.set_attn_implementation("sdpa")
    model = generic.measured(name, module, Preprocess.plain(size, channels), _labels(config))
    advice = "Its image processor holds the usual ones, as image_mean and image_std."
    return _with_its_head(model, config).with_notice(
        Notice(About.PREPROCESSING, f"{generic.UNNORMALISED} {advice}")
    )


def classifies(config: Any) -> bool:
    return any("ForImageClassification" in kind for kind in config.architectures or ())


def weights_of(auto: Any, source: str) -> Any:
    with LOADING:
        network, report = auto.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True
        )
    # transformers fills what a file lacks with random numbers. A ViT's pooler is never used here.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"{source} lacks weights for {some_of(missing)}.")
    return network.eval().requires_grad_(False)


def _labels(config: Any) -> list[str]:
    names = config.id2label or numbered_labels(config.num_labels)
    return [names[index] for index in range(config.num_labels)]


def _vision(config: Any) -> dict[str, Any]:
    return getattr(config, "vision_config", config).to_dict()


def _built_for(config: Any) -> tuple[int, int] | None:
    side = _vision(config).get("image_size")
    return (side, side) if isinstance(side, int) else side and (side[0], side[1])


def _with_its_head(model: Classifier, config: Any) -> Classifier:
    if config.problem_type == "regression":
        raise InputError(f"{model.name} was trained for regression, so its outputs are no classes.")
    if config.problem_type == "multi_label_classification":
        model.make_multi_label()
    model.allows_bfloat16 = True
    return model


def _preprocess(name: str, network: Any, *sources: str) -> tuple[Preprocess, tuple[Notice, ...]]:
    """Trainer's `checkpoint-500` may have no processor, or leave it in the folder above."""
    above = (
        str(Path(s).resolve().parent)
        for s in sources
        if Path(s).resolve().name.startswith("checkpoint-")
    )
    source, config = next(filter(_has_processor, (*sources, *above)), None), network.config
    if source:
        processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    elif type(config) in transformers.IMAGE_PROCESSOR_MAPPING:
        processor = next(
            filter(None, transformers.IMAGE_PROCESSOR_MAPPING[type(config)].values())
        )()
    else:
        raise InputError(f"{name} has no {PROCESSOR_FILES[0]}. Save its image processor beside it.")
    channels = _vision(config).get("num_channels", 3)
    preprocess = probed(
        name, lambda photo: processor(photo, return_tensors="pt").pixel_values[0], channels
    )
    if source:
        return preprocess, ()
    if (size := _built_for(config)) and not _takes(network, preprocess):
        preprocess = preprocess.resized_to(size)
    kind = type(processor).__name__.removesuffix("Pil")
    assumed = f"It has no processor, so {kind}'s defaults are assumed: {preprocess}."
    return preprocess, (Notice(About.PREPROCESSING, assumed),)


def _has_processor(source: str) -> bool:
    return not Path(source).is_dir() or any(Path(source, f).is_file() for f in PROCESSOR_FILES)


@torch.no_grad()
def _takes(network: Any, preprocess: Preprocess) -> bool:
    eyes = dict(network.named_children()).get("vision_model", network)
    try:
        eyes(torch.zeros(1, preprocess.channels, *preprocess.size, device=network.device))
    except (ValueError, RuntimeError):
        return False
    return True
