"""`vitdemo fool`."""

from pathlib import Path
from typing import Annotated

import typer

import vitdemo
from vitdemo.cli import options as shared
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags
from vitdemo.cli.output import show

TARGET = "A class's name or number, or a captioner's sentence. [default: any other answer]"
EPSILON = "The most that a pixel may change, in 255ths. [default: 1, doubled as needed up to 16]"
PATCH = "Change only this cell of the model's grid, counted from 0."
OUT = "Write the attacked image (.png), or the result (.json or .html)."


def fool(
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    target: Annotated[str | None, typer.Option(help=TARGET)] = None,
    epsilon: Annotated[str | None, typer.Option(metavar="NUMBER", help=EPSILON)] = None,
    patch: Annotated[str | None, typer.Option(metavar="ROW,COLUMN", help=PATCH)] = None,
    out: Annotated[Path | None, typer.Option(help=OUT)] = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Change one photo until a model gives another answer, or one of your choice."""
    result = vitdemo.fool(
        model.name,
        image,
        target,
        epsilon=epsilon,
        patch=patch,
        out=out,
        seed=seed,
        **model.keywords,
    )
    show(result, f"Wrote {out}." if out else "Add --out fooled.png to keep it.", as_json=as_json)
