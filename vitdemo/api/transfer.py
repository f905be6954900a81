"""`transfer`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Unpack

from vitdemo.api.cache import cached_attack
from vitdemo.api.curves import attack_record, distinct_names, notices_by_model
from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_set, model_for_set
from vitdemo.api.record import data_name, model_record
from vitdemo.api.results import FIGURES, Result, about, of_split, text_table
from vitdemo.attacks import transfer as transferring
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.epsilons import Epsilons, epsilon_notices
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.plan import plan_attack
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.reader import skip_warnings
from vitdemo.errors import InputError
from vitdemo.evaluation.robustness import attack_notices, transfer_curves
from vitdemo.evaluation.set_classes import numbered_from_zero
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class TransferMatrix(Result):
    suffixes = (*FIGURES, ".json", ".csv", ".html")
    models: tuple[str, ...]
    attack: str
    norm: str
    count: int
    split: str | None
    epsilons: tuple[float, ...]
    accuracy: list[list[list[float]]]  # by the attacked model, the scored model, and the epsilon
    transfer: transferring.Transfer = field(repr=False, kw_only=True)

    def __str__(self) -> str:
        title = f"{ATTACKS[self.attack].title} on {self.count:,} images{of_split(self.split)}."
        tables = [
            f"{title} A row is the model that was attacked, and a column the one that scored."
        ]
        for index, epsilon in enumerate(self.epsilons):
            rows = zip(self.models, self.accuracy, strict=True)
            cells = ((name, *(f"{curve[index]:.1%}" for curve in row)) for name, row in rows)
            tables.append(text_table((f"at {NORMS[self.norm].text(epsilon)}", *self.models), cells))
        return "\n\n".join(tables)

    def _table(self) -> Iterable[Iterable[object]]:
        yield "attacked", "scored", "epsilon", "accuracy"
        for (row, attacked), (column, scored) in product(enumerate(self.models), repeat=2):
            for epsilon, accuracy in zip(self.epsilons, self.accuracy[row][column], strict=True):
                yield attacked, scored, epsilon, accuracy

    def _figure(self) -> "Figure":
        from vitdemo.evaluation.figures import robustness_curves

        curves = {
            f"{scored}, attacked through {attacked}": curve
            for attacked, row in zip(self.models, transfer_curves(self.transfer), strict=True)
            for scored, curve in zip(self.models, row, strict=True)
        }
        title = f"Transfer, on {self.count:,} images"
        return robustness_curves(curves, title, self.norm, self.warnings)

    def _message(self) -> object:
        from vitdemo.views.transfer import Transfer

        return Transfer.of(self.transfer)


def transfer(
    models: Sequence[AnyModel],
    data: AnyData = "cifar10-samples",
    epsilons: Epsilons | None = None,
    *,
    attack: str = DEFAULT_ATTACK,
    norm: str = "linf",
    split: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> TransferMatrix:
    """Attacks each model in turn, and scores all of them on those same pixels."""
    if not isinstance(models, list | tuple):
        raise InputError("Give a list of at least two models.")
    settings = AttackSettings.of(attack=attack, epsilons=epsilons, norm=norm, seed=seed)
    images = any_set(data, split, limit, seed)
    loaded = [model_for_set(model, "zero-shot", keywords, images) for model in models]
    images = numbered_from_zero(images, loaded[0])
    plans = [plan_attack(model, images, settings) for model in loaded]
    work = transferring.transfer(plans, range(len(settings.epsilons)), cached_attack)
    found = with_progress_bar(work, "Transfer", lambda so: so.done)
    names = distinct_names([model.source or model.name for model in loaded])
    of_attacks = [attack_notices(*pair) for pair in zip(plans, found.sweeps, strict=True)]
    notices = [
        *epsilon_notices(epsilons, NORMS[norm]),
        *skip_warnings(plans[0].skipped),
        *images.notices,
        *notices_by_model(names, of_attacks),
    ]
    announce(notices)
    facts = about(
        loaded[0],
        inputs=loaded,
        models=[model_record(model) for model in loaded],
        data=data_name(data),
        split=images.split,
        limit=limit,
        **attack_record(settings),
    )
    of_models = notices_by_model(names, [model.notices for model in loaded])
    facts["notices"] = (*of_models, *notices)
    return TransferMatrix(
        models=names,
        attack=attack,
        norm=norm,
        count=found.count,
        split=images.split,
        epsilons=found.epsilons,
        accuracy=(found.right / found.count).tolist(),
        transfer=found,
        **facts,
    )
