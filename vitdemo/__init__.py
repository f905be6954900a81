"""Look inside vision transformers. The names below are the public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

from vitdemo.errors import InputError

if TYPE_CHECKING:
    from vitdemo.api.attack import attack
    from vitdemo.api.audit import audit
    from vitdemo.api.caption import caption
    from vitdemo.api.classify import classify
    from vitdemo.api.compare import compare
    from vitdemo.api.convert import convert
    from vitdemo.api.evaluate import evaluate
    from vitdemo.api.explain import explain
    from vitdemo.api.faithfulness import faithfulness
    from vitdemo.api.fool import fool
    from vitdemo.api.trace import trace
    from vitdemo.api.train import train
    from vitdemo.api.transfer import transfer
    from vitdemo.data.images import open_image
    from vitdemo.models.loading import load
    from vitdemo.models.wrapping import wrap

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "attack",
    "audit",
    "caption",
    "classify",
    "compare",
    "convert",
    "evaluate",
    "explain",
    "faithfulness",
    "fool",
    "load",
    "open_image",
    "trace",
    "train",
    "transfer",
    "wrap",
]

# Imported on first use, so that `vitdemo --help` does not wait for torch. A verb is in `api`.
_HOMES = {"load": "models.loading", "open_image": "data.images", "wrap": "models.wrapping"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'vitdemo' has no attribute {name!r}")
    return vars(import_module(f"vitdemo.{_HOMES.get(name, f'api.{name}')}"))[name]


def __dir__() -> list[str]:
    return __all__
