"""What transformers publishes."""

from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoImageProcessor, AutoProcessor, AutoTokenizer

from vitdemo.errors import InputError, some_of
from vitdemo.models.adapters import generic
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.adapters.transformers_captioners import Blip, ChatCaptioner
from vitdemo.models.adapters.transformers_vit import is_plain_vit, to_timm
from vitdemo.models.adapters.transformers_zero_shot import Clip, Siglip
from vitdemo.models.base import Model
from vitdemo.models.classifier import Classifier
from vitdemo.models.preprocess import Preprocess

CAPTIONERS = {"blip": Blip, "idefics3": ChatCaptioner, "smolvlm": ChatCaptioner}
ZERO_SHOT = {"clip": Clip, "siglip": Siglip}


def open_model(name: str, source: str, device: torch.device) -> Model:
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    if config.model_type in CAPTIONERS:
        network = _weights(transformers.AutoModelForImageTextToText, source)
        return CAPTIONERS[config.model_type](name, network, AutoProcessor.from_pretrained(source))
    classifies = any("ForImageClassification" in kind for kind in config.architectures or ())
    zero_shot = config.model_type in ZERO_SHOT and not classifies
    if not (classifies or zero_shot or is_plain_vit(config)):
        raise InputError(f"{name} is a {config.model_type} model, which vitdemo cannot show.")

    preprocess = _preprocess(AutoImageProcessor.from_pretrained(source))
    if zero_shot:
        network = _weights(transformers.AutoModel, source).to(device)
        tokenizer = AutoTokenizer.from_pretrained(source)
        return ZERO_SHOT[config.model_type](name, network, tokenizer, preprocess)
    auto = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    network = _weights(auto, source)
    if not is_plain_vit(config):
        return _with_its_head(generic.measured(name, network, preprocess, _labels(config)), config)
    labels = _labels(config) if classifies else []
    converted = TimmClassifier(name, to_timm(network, preprocess.size), preprocess, labels)
    return _with_its_head(converted, config)


def wrap_module(
    name: str, module: Any, size: tuple[int, int] | None, channels: int
) -> Classifier | None:
    if "ForImageClassification" not in type(module).__name__:
        raise InputError(
            f"{name} is no image classifier. Save it and its processor with save_pretrained, and "
            "give that folder to vitdemo.load."
        )
    config = module.config
    side = getattr(getattr(config, "vision_config", config), "image_size", None)
    if not (size := size or ((side, side) if isinstance(side, int) else side and tuple(side))):
        return None
    if module._supports_sdpa:  # the recorder sees no other kind of attention
        module.set_attn_implementation("sdpa")
    model = generic.measured(name, module, Preprocess.plain(size, channels), _labels(config))
    advice = "Its image processor holds the usual ones, as image_mean and image_std."
    return _with_its_head(model, config).with_notice(f"{generic.UNNORMALISED} {advice}")


def _labels(config: Any) -> list[str]:
    return [config.id2label[index] for index in range(config.num_labels)]


def _with_its_head(model: Classifier, config: Any) -> Classifier:
    multi_label = config.problem_type == "multi_label_classification"
    model.independent_scores = multi_label and not model.binary
    model.allows_bfloat16 = True
    return model


def _preprocess(processor: Any) -> Preprocess:
    edge = processor.size.get("shortest_edge")
    size = resize = (edge, edge) if edge else (processor.size["height"], processor.size["width"])
    if getattr(processor, "do_center_crop", False):
        size = (processor.crop_size["height"], processor.crop_size["width"])
    elif edge and edge < 384 and getattr(processor, "crop_pct", None):  # ConvNeXt's rule
        resize = (int(edge / processor.crop_pct),) * 2
    return Preprocess(
        size=size,
        resize=resize,
        keep_aspect=bool(edge),
        mean=tuple(processor.image_mean) if processor.do_normalize else (0.0,) * 3,
        std=tuple(processor.image_std) if processor.do_normalize else (1.0,) * 3,
        interpolation="bilinear" if processor.resample == 2 else "bicubic",
    )


def _weights(auto: Any, source: str) -> Any:
    network, report = auto.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    # transformers fills what a file lacks with random numbers. A ViT's pooler is never used here.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"{source} lacks weights for {some_of(missing)}.")
    return network.eval().requires_grad_(False)
