"""`attack`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, overload

from vitdemo.api.cache import cached_attack
from vitdemo.api.curves import RobustnessCurve, RobustnessCurves
from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_set, model_for_set
from vitdemo.api.processes import Processes
from vitdemo.api.record import data_name
from vitdemo.attacks.catalog import DEFAULT_ATTACK
from vitdemo.attacks.epsilons import Epsilons, epsilon_notices, parse_epsilons
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import merged
from vitdemo.attacks.saving import Destination
from vitdemo.attacks.settings import AttackSettings, Resolution
from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.evaluation.set_classes import numbered_from_zero
from vitdemo.notices import announce
from vitdemo.progress import is_first_process, with_progress_bar
from vitdemo.storage import claims


@overload
def attack(model: list[AnyModel], *arguments: Any, **keywords: Any) -> RobustnessCurves: ...


@overload
def attack(model: AnyModel, *arguments: Any, **keywords: Any) -> RobustnessCurve: ...


@claims("save")  # type: ignore[misc]
def attack(
    model: AnyModel | list[AnyModel],
    data: AnyData = "cifar10-samples",
    epsilons: Epsilons | None = None,
    *,
    attack: str = DEFAULT_ATTACK,
    norm: str = "linf",
    defence: str | None = None,
    thorough: bool = False,
    steps: int | None = None,
    step_size: float | None = None,
    restarts: int | None = None,
    resolution: Resolution | None = None,
    save: str | Path | None = None,
    save_at: str | float | None = None,
    split: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> RobustnessCurve | RobustnessCurves:
    """Accuracy under a white-box attack at each epsilon. L-infinity's are in 255ths.

    A list of models gives one table. The attacker knows of the `defence`, such as "jpeg:75".
    `save` keeps each broken image at its least budget or, with `save_at`, all at that epsilon.
    """
    settings = AttackSettings.of(
        attack=attack,
        epsilons=epsilons,
        norm=norm,
        defence=defence,
        thorough=thorough,
        steps=steps,
        step_size=step_size,
        restarts=restarts,
        resolution=resolution,
        seed=seed,
    )
    models = list(model) if isinstance(model, list | tuple) else [model]
    if not models:
        raise InputError("Give at least one model.")
    destination = _destination(save, save_at, norm, models, data)
    if destination and destination.epsilon:
        with_saved = sorted({*settings.epsilons, destination.epsilon})
        settings = replace(settings, epsilons=tuple(with_saved))
    converted = [*epsilon_notices(epsilons, NORMS[norm]), *epsilon_notices(save_at, NORMS[norm])]
    announce(converted)

    images, processes = any_set(data, split, limit, seed), Processes(keywords)
    # Every model is loaded first, so that a wrong name is refused before any long work.
    loaded = [model_for_set(each, "zero-shot", keywords, images) for each in models]
    images = numbered_from_zero(images, loaded[0])
    asked = {"data": data_name(data), "limit": limit, "thorough": thorough}
    curves = []
    for each in loaded:
        plan = plan_attack(each, images, settings)
        if destination:
            plan = destination.keeping(plan)
        sweep = _shared_attack(plan, processes)
        saved_accuracy = None
        if destination and is_first_process():
            saving = destination.write(plan, sweep)
            saved_accuracy = with_progress_bar(saving, "Saving", lambda so: so.done).accuracy
        curves.append(RobustnessCurve.of(plan, sweep, saved_accuracy, *converted, **asked))

    if not isinstance(model, list | tuple):
        announce(curves[0].notices, said=(*converted, *loaded[0].notices))
        return curves[0]
    table = RobustnessCurves.of(curves)
    said = [*converted, *(notice for each in loaded for notice in each.notices)]
    announce(table.notices, said=[*said, *(n.of(name) for n in said for name in table.models)])
    return table


def _destination(
    save: str | Path | None,
    save_at: str | float | None,
    norm: str,
    models: Sequence[AnyModel],
    data: AnyData,
) -> Destination | None:
    epsilon = None if save_at is None else parse_epsilons(save_at, NORMS[norm])[-1]
    if not save:
        if epsilon is not None:
            raise InputError(f"{setting('save_at')} needs a place: give {setting('save')} too.")
        return None
    if len(models) > 1:
        raise InputError(f"{setting('save')} keeps the images of one model. Attack each in turn.")
    destination = Destination(Path(save).expanduser(), epsilon)
    destination.check(norm, [*models, data])
    return destination


def _shared_attack(plan: Plan, processes: Processes) -> Sweep:
    """Each process attacks its share. If one had to raise its effort, all the others follow."""
    share = replace(plan, items=processes.share(plan.items))
    sweep, start = None, None
    while True:
        if sweep is None or start is not None:
            work = cached_attack(share, start=start)
            sweep = with_progress_bar(work, plan.model.name, lambda so_far: so_far.done)
        shares = processes.gather(sweep)
        whole = merged(shares)
        if all(each.effort is whole.effort for each in shares):
            return whole
        start = (
            Sweep(effort=whole.effort, signs=whole.signs) if sweep.effort < whole.effort else None
        )
