"""Opening what transformers publishes."""

from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoImageProcessor, AutoProcessor, AutoTokenizer

from vitdemo.errors import InputError, some_of
from vitdemo.models.adapters import transformers_vit as convert
from vitdemo.models.adapters.transformers_captioners import Blip, ChatCaptioner
from vitdemo.models.base import ImageModel
from vitdemo.models.captioner import Captioner
from vitdemo.models.classifier import Classifier, TransformersClassifier
from vitdemo.models.preprocess import Preprocess
from vitdemo.models.zero_shot import ZeroShot

CAPTIONERS = {"blip": Blip, "idefics3": ChatCaptioner, "smolvlm": ChatCaptioner}


def from_transformers(name: str, source: str, device: torch.device) -> ImageModel | Captioner:
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    if config.model_type in CAPTIONERS:
        network = _weights(transformers.AutoModelForImageTextToText, source)
        return CAPTIONERS[config.model_type](name, network, AutoProcessor.from_pretrained(source))
    classifies = any("ForImageClassification" in kind for kind in config.architectures or ())
    zero_shot = config.model_type in ("clip", "siglip") and not classifies
    if not (classifies or zero_shot or convert.is_plain_vit(config)):
        raise InputError(f"{name} is a {config.model_type} model, which vitdemo cannot show.")

    preprocess = Preprocess.from_transformers(AutoImageProcessor.from_pretrained(source))
    if zero_shot:
        network = _weights(transformers.AutoModel, source).to(device)
        return ZeroShot(name, network, AutoTokenizer.from_pretrained(source), preprocess)
    auto = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    network = _weights(auto, source)
    labels = [config.id2label[index] for index in range(config.num_labels)] if classifies else []
    if convert.is_plain_vit(config):
        return Classifier(name, convert.to_timm(network, preprocess.size), preprocess, labels)
    return TransformersClassifier(name, network, preprocess, labels)


def _weights(auto: Any, source: str) -> Any:
    network, report = auto.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    # transformers fills what a file lacks with random numbers. A ViT's pooler is never used here.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"{source} lacks weights for {some_of(missing)}.")
    return network.eval().requires_grad_(False)
