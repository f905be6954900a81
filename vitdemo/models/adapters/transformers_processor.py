"""The image processor of a transformers model: the one that was saved, or its class's default."""

from pathlib import Path
from typing import Any

import torch
import transformers

from vitdemo.errors import InputError
from vitdemo.models.preprocess import Preprocess
from vitdemo.models.probing import probed

FILES = ("preprocessor_config.json", "processor_config.json")


def preprocess_of(name: str, network: Any, *sources: str) -> tuple[Preprocess, str | None]:
    """That of the first of the `sources` that has a processor. And what had to be assumed."""
    source, config = next(filter(_has_processor, _with_parents(sources)), None), network.config
    if source:
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    elif type(config) in transformers.IMAGE_PROCESSOR_MAPPING:
        backends = transformers.IMAGE_PROCESSOR_MAPPING[type(config)].values()
        processor = next(backend for backend in backends if backend)()
    else:
        raise InputError(f"{name} has no {FILES[0]}. Save its image processor beside it.")

    preprocess = probed(
        name,
        lambda photo: processor(photo, return_tensors="pt").pixel_values[0],
        channels_of(config),
    )
    if source:
        return preprocess, None
    if (size := size_of(config)) and not _takes(network, preprocess):
        preprocess = preprocess.resized_to(size)
    kind = type(processor).__name__.removesuffix("Pil")
    return preprocess, f"It has no processor, so {kind}'s defaults are assumed"


def channels_of(config: Any) -> int:
    return _vision_config(config).get("num_channels", 3)


def size_of(config: Any) -> tuple[int, int] | None:
    size = _vision_config(config).get("image_size")
    if isinstance(size, int):
        return size, size
    return (size[0], size[1]) if size else None


def _vision_config(config: Any) -> dict[str, Any]:
    return getattr(config, "vision_config", config).to_dict()


def _with_parents(sources: tuple[str, ...]) -> list[str]:
    """Trainer may leave the processor of its `checkpoint-500` in the folder above."""
    folders = [Path(source).resolve() for source in sources]
    parents = [str(folder.parent) for folder in folders if folder.name.startswith("checkpoint-")]
    return [*sources, *parents]


def _has_processor(source: str) -> bool:
    is_on_hub = not Path(source).is_dir()
    return is_on_hub or any(Path(source, file).is_file() for file in FILES)


@torch.no_grad()
def _takes(network: Any, preprocess: Preprocess) -> bool:
    tower = dict(network.named_children()).get("vision_model", network)
    try:
        tower(torch.zeros(1, preprocess.channels, *preprocess.size, device=network.device))
    except (ValueError, RuntimeError):
        return False
    return True
