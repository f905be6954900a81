"""The commands that attack."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import vitdemo
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.cli import options as shared
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags
from vitdemo.cli.output import hold_to, show
from vitdemo.progress import is_first_process, say
from vitdemo.storage import claims

if TYPE_CHECKING:
    from vitdemo.api.results import Result

EPSILONS = 'As in "0.5,1" or "8/255". [default: 0, 1/32, 1/16, ... 16; for l2, up to 4]'
DEFENCE = "jpeg:75, bits:3, blur:1 or noise:0.1, before the model. The attacker knows of it."
SAVE = "A folder for attacked PNGs and breaking.csv. With --save-at, a folder or a .pt file."
THOROUGH = "For publication: restarts, runs towards other classes, and a search without gradients."
Attack = Annotated[str, typer.Option(help=f"One of {', '.join(ATTACKS)}.")]
Epsilons = Annotated[str | None, typer.Option(help=EPSILONS)]
Norm = Annotated[str, typer.Option(help="linf, in 255ths, or l2, on pixels in [0, 1].")]
Out = Annotated[Path | None, typer.Option(help="The curves, as a figure, a CSV or a page.")]


@claims("out")
def attack(
    data: shared.Data = "cifar10-samples",
    attack: Attack = DEFAULT_ATTACK,
    epsilons: Epsilons = None,
    norm: Norm = "linf",
    defence: Annotated[str | None, typer.Option(help=DEFENCE)] = None,
    out: Out = None,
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
        str | None,
        typer.Option(help="The epsilon for --fail-under. [default: the largest]"),
    ] = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Measure accuracy under a white-box attack, at each epsilon. --model may be repeated."""
    from vitdemo.api.curves import RobustnessCurve, RobustnessCurves

    names = model.names or []
    several = len(names) > 1
    if out:
        (RobustnessCurves if several else RobustnessCurve).check_path(out, [data, *names])
    with_judged, judged_at = _with_the_judged_epsilon(epsilons, fail_at, norm)
    chosen: Any = list(names) if several else model.name
    result = vitdemo.attack(
        chosen,
        data,
        with_judged,
        attack=attack,
        norm=norm,
        defence=defence,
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
    _show_and_save(result, out, as_json=as_json)
    if fail_under is None:
        return
    for each in result.results if isinstance(result, RobustnessCurves) else [result]:
        accuracy = next(point.accuracy for point in each.curve if point.epsilon == judged_at)
        hold_to(fail_under, accuracy, f"At an epsilon of {judged_at:g}, {each.model}'s accuracy")
        if each.in_doubt:
            say(f"The curve of {each.model} is in doubt, so it does not pass --fail-under.")
            raise typer.Exit(1)


def _with_the_judged_epsilon(
    epsilons: str | None, fail_at: str | None, norm: str
) -> tuple[str | None, float]:
    """The epsilons to attack at, and the one among them that --fail-under judges."""
    from vitdemo.attacks.epsilons import parse_epsilons
    from vitdemo.attacks.norms import NORMS
    from vitdemo.attacks.settings import AttackSettings

    chosen = AttackSettings.of(norm=norm, epsilons=epsilons).epsilons
    if fail_at is None:
        return epsilons, chosen[-1]
    is_zero = set(fail_at) <= set("0.")
    judged = 0.0 if is_zero else parse_epsilons(fail_at, NORMS[norm])[-1]
    return ",".join(f"{epsilon}{NORMS[norm].suffix}" for epsilon in (*chosen, judged)), judged


def _show_and_save(result: "Result", out: Path | None, *, as_json: bool) -> None:
    notes = []
    if out and is_first_process():
        notes.append(f"Wrote {result.save(out)}.")
    show(result, *notes, as_json=as_json)


@claims("out")
def transfer(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Two or more.")],
    data: shared.Data,
    attack: Attack = DEFAULT_ATTACK,
    epsilons: Epsilons = None,
    norm: Norm = "linf",
    out: Out = None,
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
    _show_and_save(result, out, as_json=as_json)
