"""An adapter answers for its library: how its models open, and what their parts are.

Its module is imported only when one of its models is met. Its row in `ADAPTERS` says which
functions it has. With a `config_key`, it opens a folder or a Hub id, on the CPU:

    open_model(name, source) -> Model

With a `package`, it wraps a module in memory. It gives None if it needs a size and has none:

    wrap_module(name, module, options, channels) -> Classifier | None

With `has_architectures`, it builds a network for a file of weights:

    knows(arch) -> bool
    weight_names(options) -> set[str]
    from_weights(name, weights, options, arguments) -> ImageModel
"""

import re
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from torch import nn

from vitdemo.caller import setting
from vitdemo.errors import InputError, some_of


@dataclass(frozen=True)
class Adapter:
    path: str  # of its module
    package: str | None = None  # in which the library's classes are defined
    config_key: str | None = None  # which only the library's config has
    config_file: str = "config.json"
    has_architectures: bool = False

    @property
    def module(self) -> Any:
        return import_module(self.path, __name__)


ADAPTERS = (
    Adapter(".own", package="vitdemo.models.networks", config_key="vitdemo_format"),
    Adapter(".peft", config_key="peft_type", config_file="adapter_config.json"),
    Adapter(".transformers", package="transformers.models", config_key="model_type"),
    Adapter(".timm_models", package="timm.models", config_key="architecture"),
    Adapter(".timm_weights", has_architectures=True),
    Adapter(".torchvision", has_architectures=True),
    Adapter(
        ".open_clip",
        config_key="model_cfg",
        config_file="open_clip_config.json",
        has_architectures=True,
    ),
    Adapter(".users_code", has_architectures=True),
)
ANY_MODULE = Adapter(".generic")
# A PEFT adapter's folder may hold its base's config too, so it comes first.
CONFIG_FILES = ("adapter_config.json", "config.json", "open_clip_config.json")


def for_config(name: str, file: str, config: dict[str, Any]) -> Any:
    for adapter in ADAPTERS:
        if adapter.config_file == file and adapter.config_key in config:
            return adapter.module
    raise InputError(f"The {file} of {name} is from no library that vitdemo knows.")


def for_name(name: str) -> Any:
    """A name without an owner is timm's or open_clip's."""
    import timm

    return import_module(".timm_models" if timm.is_model(name) else ".open_clip", __name__)


def for_module(module: nn.Module) -> Any:
    """A subclass may compute anything, so it does not count as its library's."""
    home = type(module).__module__
    known = (each for each in ADAPTERS if each.package and home.startswith(f"{each.package}."))
    return next(known, ANY_MODULE).module


def knowing(arch: str) -> list[Any]:
    """timm and torchvision share some names, and the weights decide between them."""
    modules = (adapter.module for adapter in ADAPTERS if adapter.has_architectures)
    return [module for module in modules if module.knows(arch)]


def for_architecture(arch: str) -> list[Any]:
    import timm

    if found := knowing(arch):
        return found
    family = re.split("[^a-z0-9]", arch.lower())[0]
    close = timm.list_models(f"{family}*") or ["resnet50"]
    raise InputError(
        f'There is no architecture "{arch}" in timm or torchvision. {setting("arch")} may be '
        f"{some_of(close)}, or your own class as file.py:name."
    )
