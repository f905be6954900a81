"""The work behind Transfer. It scores the slider's epsilon first, and then one to a doubling."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from vitdemo.api.cache import cached_attack, key_of, key_of_attack
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.app.tabs.attack.settings import Options, part_size
from vitdemo.attacks import transfer as transferring
from vitdemo.attacks.epsilons import stops
from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.errors import InputError
from vitdemo.evaluation.robustness import attack_notices, transfer_curves
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import cost_of
from vitdemo.views.robustness import MAX_TILES, CurveChoice
from vitdemo.views.transfer import Matrix, Transfer, TransferChoice

FEWEST_IMAGES = 10
CPU_BUDGET = 2e11  # in the unit of `cost_of`: some seconds for each epsilon, on two cores
_SCORED = TypeAdapter(dict[int, Matrix])  # by the epsilon's index


def transfer(context: Context, *, choice: TransferChoice, **values: Any) -> Work[Transfer]:
    if choice.curve is None:
        return
    options = Options.read(**values)
    if len(options.models) < 2:
        raise InputError("Transfer needs at least two models.")
    curve = choice.curve if choice.curve in options.curves else options.curves[0]
    plans = yield from _plans(context, options, curve)
    sweeps = []
    for plan in plans:
        for sweep in cached_attack(plan, part=part_size(plan)):
            yield Progress(f"Attacking {plan.model.name}", sweep.done)
        sweeps.append(sweep)
        context.notices.extend(each.of(plan.model.name) for each in attack_notices(plan, sweep))

    # Each rest of the slider starts this work again, so the scores so far are kept for the visitor.
    key = key_of([key_of_attack(plan) for plan in plans])
    scored = _SCORED.validate_python((context.saved or {}).get(key, {}))
    settings = plans[0].settings
    epsilons = dict.fromkeys([0, choice.epsilon, *stops(settings.norm)])
    wanted = [settings.epsilons.index(each) for each in epsilons if each in settings.epsilons]
    for index in wanted:
        if index not in scored:
            done = len(scored.keys() & wanted) / len(wanted)
            shown = Transfer.of_scored(plans, scored) if scored else None
            yield Progress("Scoring each model on the others’ images", done, shown)
            scored[index] = yield from _matrix(plans, sweeps, index)
            context.saved = {key: _SCORED.dump_python(scored, mode="json")}
    yield Transfer.of_scored(plans, scored)


def _plans(
    context: Context, options: Options, curve: CurveChoice
) -> Generator[Progress[Any], None, list[Plan]]:
    """With the same images and the same epsilons for all, which the slowest model decides."""
    models: list[ImageModel] = []
    for name in options.models:
        models.append((yield from context.image_model(name, "zero-shot")))
    yield Progress("Reading the images")
    quick = min(map(_quick_count, models))
    images = options.sample(context.open_set(options.data), *models, usual=quick)
    settings = min(
        (options.settings_for(model, curve) for model in models),
        key=lambda each: len(each.epsilons),
    )
    plans = [plan_attack(model, images, settings) for model in models]
    return [replace(plan, kept=len(plan.items)) for plan in plans]


def _quick_count(model: ImageModel) -> int:
    if model.device.type != "cpu":
        return MAX_TILES
    return min(max(int(CPU_BUDGET / cost_of(model)), FEWEST_IMAGES), MAX_TILES)


def _matrix(plans: list[Plan], sweeps: list[Sweep], index: int) -> Generator[None, None, Matrix]:
    in_turn = iter(sweeps)

    def attack(_: Plan) -> Iterator[Sweep]:
        yield next(in_turn)

    for result in transferring.transfer(plans, [index], attack):  # noqa: B007
        yield None
    return [[point for (point,) in row] for row in transfer_curves(result)]
