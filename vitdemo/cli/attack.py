"""The attack command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import vitdemo
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.cli import options as shared
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags
from vitdemo.cli.output import show


def attack(
    data: shared.Data = "cifar10-samples",
    attack: Annotated[str, typer.Option(help=f"One of {', '.join(ATTACKS)}.")] = DEFAULT_ATTACK,
    epsilons: Annotated[
        str | None, typer.Option(help='In 255ths: "0.5,1". [default: 1/32 to 16, in doublings]')
    ] = None,
    resolution: Annotated[
        Literal["native", "model"] | None,
        typer.Option(help="[default: native, if the images are smaller than the model's input]"),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(help="A folder for attacked PNGs and breaking.csv.")
    ] = None,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="More steps and restarts, and no early stopping.")
    ] = False,
    steps: Annotated[int | None, typer.Option(help="At most, per epsilon. [default: 10]")] = None,
    step_size: Annotated[
        float | None, typer.Option(help="Of the first step, in epsilons. [default: 1]")
    ] = None,
    restarts: Annotated[int | None, typer.Option(help="From random points. [default: 0]")] = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Measure accuracy under a white-box L-infinity attack, at each epsilon."""
    result = vitdemo.attack(
        model.name,
        data,
        epsilons,
        attack=attack,
        thorough=thorough,
        steps=steps,
        step_size=step_size,
        restarts=restarts,
        resolution=resolution,
        save=save,
        split=split,
        limit=limit,
        seed=seed,
        **model.keywords,
    )
    show(result, as_json=as_json)
