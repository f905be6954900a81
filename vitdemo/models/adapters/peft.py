"""A PEFT adapter, merged into the transformers classifier that it was trained on."""

import warnings
from pathlib import Path

import torch
from peft import PeftConfig, PeftModel, load_peft_weights
from transformers import AutoConfig, AutoModelForImageClassification

from vitdemo.errors import InputError, some_of
from vitdemo.models.adapters.transformers import as_classifier, loading
from vitdemo.models.base import Model
from vitdemo.notices import About, Notice

PREFIX = "base_model.model."


def open_model(name: str, source: str) -> Model:
    adapter = PeftConfig.from_pretrained(source)
    base = _base(name, source, adapter.base_model_name_or_path)
    stored = load_peft_weights(source, "cpu")
    weights = {key.removeprefix(PREFIX): tensor for key, tensor in stored.items()}
    has_config = Path(source, "config.json").is_file()
    config = AutoConfig.from_pretrained(source if has_config else base, trust_remote_code=False)
    head = [weights[key] for key in weights if key.startswith("classifier.") and "lora_" not in key]
    if head and len(head[-1]) != config.num_labels:
        config.num_labels = len(head[-1])
    with loading():
        network, report = AutoModelForImageClassification.from_pretrained(
            base,
            config=config,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    left_random = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if lost := sorted(left_random - weights.keys()):
        raise InputError(
            f"Neither {name} nor its base holds {some_of(lost)}. Train with modules_to_save, so "
            "that the head is saved."
        )
    with warnings.catch_warnings(action="ignore"):
        tuned = PeftModel(network, adapter)
        loaded = tuned.load_adapter(source, "default", torch_device="cpu")
    if faults := [*loaded.missing_keys, *loaded.unexpected_keys]:
        raise InputError(f"{name} does not fit its base, {base}: {some_of(faults, 3)}.")
    merged = tuned.merge_and_unload().eval().requires_grad_(False)
    folders = [source] if Path(source).is_dir() else []
    model = as_classifier(name, merged, *folders, base)
    if head and not has_config and not model.labels[0].startswith(("LABEL_", "class ")):
        sentence = "The adapter names no classes, so its head has the labels of its base."
        return model.with_notice(Notice(About.LABELS, sentence))
    return model


def _base(name: str, source: str, stored: str | None) -> str:
    """A folder that has moved with its adapter is found beside it."""
    if not stored:
        raise InputError(f"The adapter_config.json of {name} names no base model.")
    folders = (Path(stored), Path(source).resolve().parent / Path(stored).name)
    for folder in folders:
        if (folder / "config.json").is_file():
            return str(folder)
    if Path(stored).is_absolute() or stored.startswith("."):
        raise InputError(
            f"{name} was trained on {stored}, which is gone. Put it beside the adapter."
        )
    return stored
