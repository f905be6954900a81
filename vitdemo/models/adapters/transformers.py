"""What transformers publishes."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from timm.data import resolve_data_config
from transformers import AutoConfig, AutoModelForImageClassification, AutoProcessor, AutoTokenizer

from vitdemo.caller import setting
from vitdemo.errors import InputError, first_line, some_of
from vitdemo.models.adapters import generic
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.adapters.timm_models import from_timm
from vitdemo.models.adapters.transformers_captioners import Blip, ChatCaptioner
from vitdemo.models.adapters.transformers_processor import channels_of, preprocess_of, size_of
from vitdemo.models.adapters.transformers_vit import is_plain_vit, to_timm
from vitdemo.models.adapters.transformers_zero_shot import Clip, Siglip
from vitdemo.models.base import Model
from vitdemo.models.classifier import Classifier
from vitdemo.models.contract import check_tokenizer
from vitdemo.models.labels import numbered_labels
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Preprocess

CAPTIONERS = {"blip": Blip, "idefics3": ChatCaptioner, "smolvlm": ChatCaptioner}
ZERO_SHOT = {"clip": Clip, "siglip": Siglip}
_LOADING = threading.Lock()


@contextmanager
def loading() -> Iterator[None]:
    """One model at a time: while it loads, transformers stops the tying of weights everywhere."""
    # Else it downloads a second, converted copy of `.bin` weights, in a thread that blocks exit.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    with _LOADING:
        yield


def open_model(name: str, source: str) -> Model:
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    if config.model_type in CAPTIONERS:
        processor = AutoProcessor.from_pretrained(source)
        check_tokenizer(name, processor.tokenizer, config.text_config.vocab_size)
        network = _network(transformers.AutoModelForImageTextToText, source)
        return CAPTIONERS[config.model_type](name, network, processor)
    if any("ForImageClassification" in kind for kind in config.architectures or ()):
        # DeiT, LeViT and Perceiver have several heads, so the class is the one that was saved.
        kind = getattr(transformers, config.architectures[0], None)
        network = _network(kind or AutoModelForImageClassification, source, is_subclass=not kind)
        return as_classifier(name, network, source)
    if is_plain_vit(config) or config.model_type == "timm_wrapper":
        return as_classifier(name, _network(transformers.AutoModel, source), source)
    if config.model_type in ZERO_SHOT:
        return _zero_shot(name, source, config)
    raise InputError(f"{name} is a {config.model_type} model, which vitdemo cannot show.")


def _zero_shot(name: str, source: str, config: Any) -> Model:
    try:
        tokenizer = AutoTokenizer.from_pretrained(source)
    except (TypeError, ValueError, ImportError) as error:  # SigLIP's, when its file is missing
        raise InputError(
            f"The tokenizer of {name} is missing or damaged ({first_line(error)}). Save it beside "
            "the model, with save_pretrained."
        ) from error
    check_tokenizer(name, tokenizer, config.text_config.vocab_size)
    network = _network(transformers.AutoModel, source)
    preprocess, assumption = preprocess_of(name, network, source)
    model = ZERO_SHOT[config.model_type](name, network, tokenizer, preprocess)
    model.assumption = assumption
    return model


def as_classifier(name: str, network: Any, *sources: str) -> Classifier:
    """Its processor is that of the first of the `sources` that has one."""
    config, has_head = network.config, "ForImageClassification" in type(network).__name__
    labels = _labels(config) if has_head else []
    if config.model_type == "timm_wrapper":
        # What the file leaves out is timm's default, as for its processor, and not the network's.
        stated = config.pretrained_cfg
        network.timm_model.pretrained_cfg |= stated | resolve_data_config(stated)
        return _with_its_head(from_timm(name, network.timm_model, labels), config)

    preprocess, assumption = preprocess_of(name, network, *sources)
    model: Classifier
    if is_plain_vit(config) and (config.model_type == "vit" or not has_head):
        model = TimmClassifier(name, to_timm(network, preprocess.size), preprocess, labels)
    else:
        model = generic.measured(name, network, preprocess, labels)
    model.assumption = assumption
    return _with_its_head(model, config)


def wrap_module(name: str, module: Any, options: ModelOptions, channels: int) -> Classifier | None:
    if "ForImageClassification" not in type(module).__name__:
        raise InputError(
            f"{name} is not an image classifier. Save it and its processor with save_pretrained, "
            "and give that folder to vitdemo.load."
        )
    config = module.config
    if config.model_type == "timm_wrapper":
        model = as_classifier(name, module)
        model.assumption = f"It takes timm's preprocessing for {config.architecture}"
        return model
    if module._supports_sdpa:  # the recorder sees no other kind of attention
        module.set_attn_implementation("sdpa")

    assumption = None
    if options.mean and options.std:  # the user describes the input, so no processor is needed
        if not (size := options.size or size_of(config)):
            return None
        preprocess = Preprocess.plain(size, channels_of(config))
    else:
        preprocess, assumption = _own_preprocess(name, module)
        if options.size and options.size != preprocess.size:
            preprocess = preprocess.resized_to(options.size)
    model = generic.measured(name, module, preprocess, _labels(config))
    model.assumption = assumption
    return _with_its_head(model, config)


def _own_preprocess(name: str, module: Any) -> tuple[Preprocess, str]:
    """That of the checkpoint that a module was loaded from, or else its class's default."""
    origin = module.config.name_or_path
    try:
        preprocess, assumption = preprocess_of(name, module, *([origin] if origin else []))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The image processor of {origin or name} cannot be used ({first_line(error)}). Give "
            f"{setting('mean')} and {setting('std')}."
        ) from error
    return preprocess, assumption or f"It takes the image processor of {origin}"


def _network(kind: Any, source: str, *, is_subclass: bool = False) -> Any:
    with loading():
        network, report = kind.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True
        )
    # transformers fills what a file lacks with random numbers. A ViT's pooler is never used here.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"{source} lacks weights for {some_of(missing)}.")
    if is_subclass and report["unexpected_keys"]:
        raise InputError(
            f"{source} was saved by a class of yours, which also has "
            f"{some_of(sorted(report['unexpected_keys']), 3)}. Load it with that class, and give "
            "it to vitdemo.wrap."
        )
    return network.eval().requires_grad_(False)


def _labels(config: Any) -> list[str]:
    names = config.id2label or numbered_labels(config.num_labels)
    return [names[index] for index in range(config.num_labels)]


def _with_its_head(model: Classifier, config: Any) -> Classifier:
    if config.problem_type == "regression":
        raise InputError(
            f"{model.name} was trained for regression, so its outputs are not classes."
        )
    if config.problem_type == "multi_label_classification":
        model.make_multi_label()
    model.allows_bfloat16 = True
    return model
