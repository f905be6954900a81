"""Saving a sweep: each broken image at its least budget, or the whole set at one epsilon."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from vitdemo.attacks.attacked import attacked_batches
from vitdemo.attacks.files import ImageFile, attack_file
from vitdemo.attacks.norms import LINF, NORMS
from vitdemo.attacks.outcome import Outcome, Sweep
from vitdemo.attacks.plan import Item, Plan
from vitdemo.attacks.runner import Runner
from vitdemo.caller import setting
from vitdemo.data.tables import as_csv
from vitdemo.errors import InputError
from vitdemo.storage import (
    atomic,
    atomic_folder,
    check_empty_folder,
    check_file,
    safe_name,
    write_bytes,
)

COLUMNS = (
    "file",
    "label",
    "breaking_epsilon",
    "predicted",
    "png",
    "png_epsilon",
    "png_predicted",
    "survives_jpeg",
    "norm",
)
TENSOR_SUFFIXES = (".pt", ".pth")
FORMAT_VERSION = 1  # of the tensor file


@dataclass(frozen=True)
class Saving:
    done: float
    accuracy: float | None = None  # of a whole set, on what was written


@dataclass(frozen=True)
class Destination:
    path: Path
    epsilon: float | None  # at which the whole set is saved

    @property
    def is_tensor(self) -> bool:
        return self.epsilon is not None and self.path.suffix.lower() in TENSOR_SUFFIXES

    def check(self, norm: str, inputs: Iterable[object]) -> None:
        if self.is_tensor:
            check_file(self.path, inputs)
            return
        check_empty_folder(self.path, setting("save"))
        if self.epsilon and NORMS[norm] is LINF and not self.epsilon.is_integer():
            raise InputError(
                f"A PNG cannot hold {LINF.text(self.epsilon)}. Give {setting('save_at')} a whole "
                f"number, or {setting('save')} a file that ends in .pt."
            )

    def keeping(self, plan: Plan) -> Plan:
        """The plan, set to keep all that saving needs."""
        if self.is_tensor and len({item.size for item in plan.items}) > 1:
            same = f"Set {setting('resolution')} to model"
            raise InputError(f"One tensor cannot hold images of several sizes. {same}.")
        return replace(plan, kept=len(plan.items))

    def write(self, plan: Plan, sweep: Sweep) -> Iterator[Saving]:
        yield Saving(0)
        if self.epsilon is None:
            with atomic_folder(self.path) as folder:
                yield from _broken_images(plan, sweep, folder)
        elif self.is_tensor:
            yield from _tensor(plan, sweep, self.epsilon, self.path)
        else:
            with atomic_folder(self.path) as folder:
                yield from _all_images(plan, sweep, self.epsilon, folder)


def _broken_images(plan: Plan, sweep: Sweep, folder: Path) -> Iterator[Saving]:
    """A PNG of each image that the attack broke, and `breaking.csv` for all of them."""
    runner, rows = plan.runner(), []
    for item, outcome in zip(plan.items, sweep.outcomes, strict=True):
        cells = _saved(plan, item, outcome, runner, folder)
        rows.append([cells.get(column, "") for column in COLUMNS])
        yield Saving(len(rows) / len(plan.items))
    write_bytes(folder / "breaking.csv", as_csv([COLUMNS, *rows]).encode(errors="replace"))


def _saved(
    plan: Plan, item: Item, outcome: Outcome, runner: Runner, folder: Path
) -> dict[str, object]:
    """Writes the image's PNG, if it has one, and gives its cells of `breaking.csv`."""
    labels, index = plan.model.answers, outcome.breaks_at
    cells: dict[str, object] = {
        "file": item.name,
        "label": labels[item.target],
        "norm": plan.settings.norm,
    }
    if index is not None:
        cells["breaking_epsilon"] = f"{plan.settings.epsilons[index]:g}"
        cells["predicted"] = labels[outcome.predictions[index]]
    file = next(filter(None, attack_file(plan, item, outcome, runner)), None)
    if file:
        write_bytes(folder / _png_name(item), file.png)
        cells["png"] = _png_name(item)
        cells["png_epsilon"] = f"{file.epsilon:g}"
        cells["png_predicted"] = labels[file.predicted]
        cells["survives_jpeg"] = file.survives_jpeg
    return cells


def _all_images(plan: Plan, sweep: Sweep, epsilon: float, folder: Path) -> Iterator[Saving]:
    norm, runner, right = NORMS[plan.settings.norm], plan.runner(), 0.0
    for batch in attacked_batches(plan, sweep, [plan.settings.epsilons.index(epsilon)]):
        for row, perturbation in zip(batch.rows, batch.adversarial - batch.clean, strict=True):
            file = ImageFile(plan, plan.items[row], runner)
            rounded = norm.to_8_bits(file.clean + perturbation, file.clean, norm.radius(epsilon))
            png = file.encoded(rounded)
            write_bytes(folder / _png_name(plan.items[row]), png)
            right += file.score(png)[1]
        yield Saving(batch.done, right / len(plan.items))


def _tensor(plan: Plan, sweep: Sweep, epsilon: float, path: Path) -> Iterator[Saving]:
    index, items = plan.settings.epsilons.index(epsilon), plan.items
    pixels = torch.empty(len(items), *plan.pixels(items[0]).shape)
    right = sum(outcome.robust[index] for outcome in sweep.outcomes)
    for batch in attacked_batches(plan, sweep, [index]):
        pixels[batch.rows] = batch.adversarial.cpu()
        yield Saving(batch.done, right / len(items))
    contents = {
        "format_version": FORMAT_VERSION,
        "pixels": pixels,
        "labels": torch.tensor([item.target for item in items]),
        "files": [item.name for item in items],
        "classes": list(plan.model.labels),
        "norm": plan.settings.norm,
        "epsilon": epsilon,
    }
    with atomic(path) as draft:
        torch.save(contents, draft)


def _png_name(item: Item) -> str:
    """In its class's folder. Only a PNG keeps its name, so a.jpg and a.png cannot collide."""
    label = item.example.label
    folder = safe_name(label)  # a CSV's label may be any text
    name = f"{folder}/{item.name.removeprefix(f'{label}/')}"
    return name if name.endswith(".png") else f"{name}.png"
