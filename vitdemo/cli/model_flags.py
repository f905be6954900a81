"""The flags that choose a model, which every command takes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from vitdemo.cli.options import Device
from vitdemo.errors import InputError

if TYPE_CHECKING:
    from vitdemo.api.inputs import ModelKeywords

NAME = "A catalog name, timm name, Hub id, folder, or file of weights."
LABELS = "As in \"cat,dog\", or a file: a zero-shot model's labels, or a classifier's in order."
ARCH = "For a file of weights: a name from timm, torchvision or open_clip, or file.py:name."
INTERPOLATION = "bilinear, bicubic, nearest or lanczos."
SIGMOIDS = "The head has a sigmoid for each label."
TEMPLATE = 'A zero-shot prompt; may be repeated. [default: "a photo of a {}."]'


@dataclass(frozen=True)
class ModelFlags:
    names: Annotated[list[str] | None, typer.Option("--model", help=NAME)] = None
    arch: Annotated[str | None, typer.Option(help=ARCH)] = None
    labels: Annotated[str | None, typer.Option(help=LABELS)] = None
    template: Annotated[list[str] | None, typer.Option(help=TEMPLATE)] = None
    mean: Annotated[str | None, typer.Option(help='In [0, 1], as in "0.485,0.456,0.406".')] = None
    std: Annotated[str | None, typer.Option(help="As for --mean.")] = None
    size: Annotated[str | None, typer.Option(help='Of the input, in px: "224" or "256x128".')] = (
        None
    )
    resize: Annotated[str | None, typer.Option(help="squash, or crop to keep the shape.")] = None
    crop: Annotated[float | None, typer.Option(help="The share of a side that is kept.")] = None
    interpolation: Annotated[str | None, typer.Option(help=INTERPOLATION)] = None
    multi_label: Annotated[bool | None, typer.Option("--multi-label", help=SIGMOIDS)] = None
    device: Device = None

    @property
    def name(self) -> str | None:
        if self.names and len(self.names) > 1:
            raise InputError("--model was given twice. For two models, there is `vitdemo compare`.")
        return self.names[0] if self.names else None

    @property
    def keywords(self) -> "ModelKeywords":
        return cast("ModelKeywords", {key: v for key, v in vars(self).items() if key != "names"})


NO_FLAGS = ModelFlags()


def with_model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `ModelFlags` in the place of a command's `model`."""
    flags, own = inspect.signature(ModelFlags).parameters, inspect.signature(command).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(model=ModelFlags(**{name: arguments.pop(name) for name in flags}), **arguments)

    shown = [each for n, p in own.items() for each in (flags.values() if n == "model" else [p])]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run
