"""The options that choose a model, which every command takes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer

from vitdemo.cli.options import Device
from vitdemo.cli.output import say

if TYPE_CHECKING:
    from vitdemo.api.models import ModelRef
    from vitdemo.data.labelled import LabelledSet
    from vitdemo.models.catalog import Kind

NAME = "A catalog name, timm name, Hub id, folder, or file of weights."
LABELS = "As in \"cat,dog\", or a file: a zero-shot model's labels, or a classifier's in order."
TEMPLATE = 'A zero-shot prompt; may be repeated. [default: "a photo of a {}."]'


@dataclass(frozen=True)
class ModelChoice:
    name: Annotated[str | None, typer.Option("--model", help=NAME)] = None
    arch: Annotated[str | None, typer.Option(help="The timm name of a file of weights.")] = None
    labels: Annotated[str | None, typer.Option(help=LABELS)] = None
    templates: Annotated[list[str] | None, typer.Option("--template", help=TEMPLATE)] = None
    mean: Annotated[str | None, typer.Option(help='In [0, 1], as in "0.485,0.456,0.406".')] = None
    std: Annotated[str | None, typer.Option(help="As for --mean.")] = None
    size: Annotated[int | None, typer.Option(help="The side of the model's input, in px.")] = None
    device: Device = None

    def on(self, device: str | None) -> Self:
        return replace(self, device=device)

    def is_captioner(self) -> bool:
        from vitdemo.api.models import kind_of

        return kind_of(self._chosen("captioner")) == "captioner"

    def ref(self, kind: "Kind", data: "LabelledSet | None" = None) -> "ModelRef":
        """Loads the model, by default one of this kind, and says what was assumed about it."""
        from vitdemo.api.models import notices_of
        from vitdemo.models.classes import for_classes

        ref = self._chosen(kind)
        ref = ref if data is None else for_classes(ref, data)
        for notice in notices_of(ref):
            say(notice)
        return ref

    def _chosen(self, kind: "Kind") -> "ModelRef":
        from vitdemo.api.models import choose
        from vitdemo.data.label_lists import typed_or_read
        from vitdemo.models.options import typed

        labels = None if self.labels is None else typed_or_read(self.labels)
        given = typed(self.arch, self.mean, self.std, self.size)
        ref = choose(self.name, kind if labels is None else "zero-shot", self.device, given)
        return replace(ref, labels=labels, templates=tuple(self.templates or ref.templates))


ANY = ModelChoice()


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `ModelChoice` in the place of a command's `model`."""
    options, own = inspect.signature(ModelChoice).parameters, inspect.signature(command).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(model=ModelChoice(**{name: arguments.pop(name) for name in options}), **arguments)

    shown = [each for n, p in own.items() for each in (options.values() if n == "model" else [p])]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run
