"""The robustness curve."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from vitdemo.cli import options as shared
from vitdemo.cli.choice import ANY, ModelChoice
from vitdemo.cli.output import followed, report, say, table
from vitdemo.errors import InputError


def attack(
    data: shared.Data = "cifar10-samples",
    kind: Annotated[Literal["pgd", "fgsm", "noise"], typer.Option("--attack")] = "pgd",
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
        bool, typer.Option("--thorough", help="50 steps, 3 restarts, two losses, no giving up.")
    ] = False,
    steps: Annotated[
        int | None, typer.Option(min=1, help="At most, per rung. [default: 10]")
    ] = None,
    step_size: Annotated[
        float | None, typer.Option(min=0.001, max=2, help="Of a rung's first step, in epsilons.")
    ] = None,
    restarts: Annotated[int | None, typer.Option(min=0, help="[default: 0]")] = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    model: ModelChoice = ANY,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Measure accuracy under a white-box L-infinity attack, at each epsilon."""
    from vitdemo.api import results as answers
    from vitdemo.api.cache import cached_attack
    from vitdemo.api.processes import Team
    from vitdemo.attacks import closeup
    from vitdemo.attacks.checks import UPPER_BOUND, run_checks
    from vitdemo.attacks.outcome import LADDER, parse_ladder
    from vitdemo.attacks.plan import Settings, merged, plan_attack
    from vitdemo.attacks.search import THOROUGH, Effort
    from vitdemo.data.labelled import open_set

    ladder = LADDER if epsilons is None else parse_ladder(epsilons)
    if save and save.exists() and (save.is_file() or any(save.iterdir())):
        raise InputError(f"{save} is not an empty folder. Choose another place for --save.")
    preset = THOROUGH if thorough else Effort()
    effort = Effort(
        steps=steps or preset.steps,
        step_size=step_size or preset.step_size,
        restarts=preset.restarts if restarts is None else restarts,
        give_up=preset.give_up,
        seed=seed,
    )
    images, team = open_set(data, split).sample(limit, seed=seed), Team(model.device)
    ref = model.on(team.device).ref("zero-shot", images)
    plan = plan_attack(ref, images, Settings(kind, ladder, resolution, effort))
    job = cached_attack(replace(plan, items=team.share(plan.items)))
    sweep = merged(team.gather(followed(job, ref.name, lambda partial: partial.done)))
    count = len(plan.items)
    if save and team.rank == 0:
        followed(closeup.save_attacked(plan, sweep, save), "saving", lambda saved: saved / count)

    facts = answers.of_sweep(plan, sweep)
    for warning in facts["warnings"]:
        say(f"Warning: {warning}")
    cells = ("{epsilon:g}", "{accuracy:.1%}", "{low:.1%} to {high:.1%}")
    rows = ([cell.format(**point) for cell in cells] for point in facts["curve"])
    cost = f"{facts['gradient_evaluations']:,} gradients in {sweep.seconds:.1f} s"
    lines = [
        f"{kind.upper()} on {ref.name}, {count:,} images, at {plan.resolution}",
        *table(("epsilon (255ths)", "accuracy", "95% interval"), rows),
        f"{cost}{' (cached)' if sweep.cached else ''}.",
        *(check.text for check in run_checks(sweep.outcomes, ladder, kind) if check.passed),
        UPPER_BOUND,
    ]
    report({"model": ref.name} | facts, lines, as_json=as_json)
