"""Taking a model out of vitdemo."""

from pathlib import Path
from typing import Annotated

import typer

import vitdemo
from vitdemo.cli import options as shared
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags
from vitdemo.cli.output import show
from vitdemo.errors import InputError

PLACES = "NAME.onnx, or a new folder for timm. The model may come first, in place of --model."


def convert(
    places: Annotated[list[str], typer.Argument(metavar="[MODEL] PATH", help=PLACES)],
    model: ModelFlags = NO_FLAGS,
    as_json: shared.Json = False,
) -> None:
    """Write a classifier as ONNX, or as a folder that timm opens, and check it."""
    *names, path = places
    if model.name:
        names.append(model.name)
    if len(names) != 1:
        raise InputError("Name one model and one path, as in: vitdemo convert tomato-vit leaf.onnx")
    show(vitdemo.convert(names[0], Path(path), **model.keywords), as_json=as_json)
