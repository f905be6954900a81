"""The record of a result: all that it takes to run it again."""

from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

import vitdemo
from vitdemo.models.base import ImageModel, Model, digest
from vitdemo.models.zero_shot import ZeroShot

Record = dict[str, Any]
DIGEST_LENGTH = 16
MOST_LABELS = 100  # a longer list would swamp the record
_DIGESTS = WeakIdKeyDictionary()  # by a loaded model's last weight, which its copies share


def record_of(model: Model, **settings: Any) -> Record:
    """`settings` are the verb's, under the names of its keywords: data, split, seed and so on."""
    record = {
        "version": vitdemo.__version__,
        "torch": str(torch.__version__),
        **model_record(model),
        "data": None,
        "split": None,
    }
    return record | {name: _plain(value) for name, value in settings.items()}


def model_record(model: Model) -> Record:
    record: Record = {"model": model.source or model.name, "digest": weights_digest(model)}
    if isinstance(model, ImageModel):
        record["device"] = model.device.type
        record["preprocess"] = _plain(model.preprocess.portable())
        record["labels"] = list(model.labels) if len(model.labels) <= MOST_LABELS else None
    if isinstance(model, ZeroShot):
        record["template"] = list(model.templates)
    return record


def weights_digest(model: Model) -> str:
    """A loaded model is frozen, so it is hashed once. A wrapped one may still be in training."""
    weights = list(model.parameters())
    if model.source is None or not weights:
        return digest(model, None)[:DIGEST_LENGTH]
    known = _DIGESTS.setdefault(weights[-1], {})
    tensors = (*weights, *model.buffers())
    key = tuple((tensor.data_ptr(), tensor._version) for tensor in tensors)
    if key not in known:
        known[key] = digest(model, None)[:DIGEST_LENGTH]
    return known[key]


def _plain(value: Any) -> Any:
    """A setting as JSON can hold it. Images and sets in memory are named by their type."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    return f"a {type(value).__name__} in memory"


def data_name(data: object) -> str:
    return str(data) if isinstance(data, str | Path) else "data in memory"
