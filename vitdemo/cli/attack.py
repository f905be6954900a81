"""The commands that attack."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import vitdemo
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.cli import options as shared
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags
from vitdemo.cli.output import hold_to, show

EPSILONS = 'As in "0.5,1". [default: ten doublings up to 16, or up to 4 for l2]'
SAVE = "A folder for attacked PNGs and breaking.csv. With --save-at, a folder or a .pt file."
THOROUGH = "For publication: restarts, runs at each rival, and a search without gradients."
Attack = Annotated[str, typer.Option(help=f"One of {', '.join(ATTACKS)}.")]
Epsilons = Annotated[str | None, typer.Option(help=EPSILONS)]
Norm = Annotated[str, typer.Option(help="linf, in 255ths, or l2, on pixels in [0, 1].")]


def attack(
    data: shared.Data = "cifar10-samples",
    attack: Attack = DEFAULT_ATTACK,
    epsilons: Epsilons = None,
    norm: Norm = "linf",
    resolution: Annotated[
        Literal["native", "model"] | None,
        typer.Option(help="[default: native, if the images are smaller than the model's input]"),
    ] = None,
    save: Annotated[Path | None, typer.Option(help=SAVE)] = None,
    save_at: Annotated[
        str | None, typer.Option(help="Save the whole set, attacked at this epsilon.")
    ] = None,
    thorough: Annotated[bool, typer.Option("--thorough", help=THOROUGH)] = False,
    steps: Annotated[int | None, typer.Option(help="At most, per epsilon. [default: 10]")] = None,
    step_size: Annotated[
        float | None, typer.Option(help="Of the first step, in epsilons. [default: 1]")
    ] = None,
    restarts: Annotated[int | None, typer.Option(help="From random points. [default: 0]")] = None,
    fail_under: shared.FailUnder = None,
    fail_at: Annotated[
        float | None,
        typer.Option(min=0, help="The epsilon for --fail-under. [default: the largest]"),
    ] = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Measure accuracy under a white-box attack, at each epsilon."""
    from vitdemo.attacks.settings import AttackSettings

    stops = AttackSettings.of(norm=norm, epsilons=epsilons).epsilons
    held_at = stops[-1] if fail_at is None else fail_at
    result = vitdemo.attack(
        model.name,
        data,
        (*stops, held_at),
        attack=attack,
        norm=norm,
        thorough=thorough,
        steps=steps,
        step_size=step_size,
        restarts=restarts,
        resolution=resolution,
        save=save,
        save_at=save_at,
        split=split,
        limit=limit,
        seed=seed,
        **model.keywords,
    )
    show(result, as_json=as_json)
    accuracy = next(point.accuracy for point in result.curve if point.epsilon == held_at)
    hold_to(fail_under, accuracy, f"At an epsilon of {held_at:g}, accuracy")


def transfer(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Two or more.")],
    data: shared.Data,
    attack: Attack = DEFAULT_ATTACK,
    epsilons: Epsilons = None,
    norm: Norm = "linf",
    out: Annotated[
        Path | None, typer.Option(help="The curves, as a figure, a CSV or a page.")
    ] = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    device: shared.Device = None,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Attack each model, and score the others on the same pixels."""
    from vitdemo.api.transfer import TransferMatrix

    if out:
        TransferMatrix.check_path(out, [data, *models])
    result = vitdemo.transfer(
        models,
        data,
        epsilons,
        attack=attack,
        norm=norm,
        split=split,
        limit=limit,
        seed=seed,
        device=device,
    )
    show(result, *([f"Wrote {result.save(out)}."] if out else []), as_json=as_json)
