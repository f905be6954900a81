"""An adapter answers for its library: how its models open, and what their parts are.

Its module has two functions, and is imported only when one of its models is met:

    open_model(name, source, device) -> Model       from a folder or a Hub id
    wrap_module(name, module, size, channels) -> Classifier | None
                                                    None if it needs a size, and has none
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from torch import nn

from vitdemo.errors import InputError


@dataclass(frozen=True)
class Adapter:
    module: str
    package: str  # in which the library's classes are defined
    config_key: str  # which only the library's `config.json` has


ADAPTERS = (
    Adapter("vitdemo.models.adapters.own", "vitdemo.models.networks", "vitdemo_format"),
    Adapter("vitdemo.models.adapters.timm", "timm.models", "architecture"),
    Adapter("vitdemo.models.adapters.transformers", "transformers.models", "model_type"),
)
ANY_MODULE = "vitdemo.models.adapters.generic"


def for_config(name: str, config: dict[str, Any]) -> Any:
    for adapter in ADAPTERS:
        if adapter.config_key in config:
            return import_module(adapter.module)
    raise InputError(f"The config.json of {name} is from no library that vitdemo knows.")


def for_module(module: nn.Module) -> Any:
    """A subclass may compute anything, so it does not count as its library's."""
    home = type(module).__module__
    known = (adapter.module for adapter in ADAPTERS if home.startswith(f"{adapter.package}."))
    return import_module(next(known, ANY_MODULE))
