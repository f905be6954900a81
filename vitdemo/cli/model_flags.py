"""The flags that choose a model, which every command takes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Annotated, Any, cast

import typer

from vitdemo.caller import flag_name
from vitdemo.errors import InputError
from vitdemo.models.options import OPTIONS, ModelKeywords

NAME = "A catalog name, timm name, Hub id, folder, or file of weights."


@dataclass(frozen=True)
class ModelFlags:
    names: list[str] | None = None  # one for each time that `--model` was given
    keywords: ModelKeywords = field(default_factory=ModelKeywords)

    @property
    def name(self) -> str | None:
        if self.names and len(self.names) > 1:
            raise InputError("--model was given twice. For two models, there is `vitdemo compare`.")
        return self.names[0] if self.names else None

    @property
    def device(self) -> str | None:
        return self.keywords.get("device")


NO_FLAGS = ModelFlags()


def _parameter(name: str, kind: Any, flag: str, help_text: str) -> inspect.Parameter:
    annotation = Annotated[kind | None, typer.Option(flag, help=help_text)]
    usual = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name, usual, default=None, annotation=annotation)


def with_model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer `--model` and a flag for each model option, in place of a command's `model`."""
    flags = [_parameter("names", list[str], "--model", NAME)]
    for name, option in OPTIONS.items():
        flags.append(_parameter(name, option.flag_type, flag_name(name), option.help))

    @wraps(command)
    def run(names: list[str] | None, **arguments: Any) -> None:
        keywords = cast(ModelKeywords, {name: arguments.pop(name) for name in OPTIONS})
        command(model=ModelFlags(names, keywords), **arguments)

    shown = []
    for parameter in inspect.signature(command).parameters.values():
        shown += flags if parameter.name == "model" else [parameter]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run
