"""A folder of attacked images, with a table of where each image broke."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from vitdemo.attacks.files import attack_file
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.plan import Item, Plan, Sweep
from vitdemo.caller import setting
from vitdemo.data.tables import as_csv
from vitdemo.errors import InputError
from vitdemo.progress import finish
from vitdemo.storage import write_bytes

COLUMNS = (
    *("file", "label", "breaking_epsilon", "predicted"),
    *("png", "png_epsilon", "png_predicted", "survives_jpeg"),
)


def check_folder(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        place = setting("save")
        raise InputError(f"{folder} is not an empty folder. Choose another place for {place}.")


def save_attacked(plan: Plan, sweep: Sweep, folder: Path) -> Iterator[float]:
    """Writes a PNG of each image that the attack broke, and `breaking.csv` for all of them."""
    rows = []
    for item, outcome in zip(plan.items, sweep.outcomes, strict=True):
        row = _saved(plan, item, outcome, folder)
        rows.append([*row, *[""] * (len(COLUMNS) - len(row))])
        yield len(rows) / len(plan.items)
    write_bytes(folder / "breaking.csv", as_csv([COLUMNS, *rows]).encode(errors="replace"))


def _saved(plan: Plan, item: Item, outcome: Outcome, folder: Path) -> list[object]:
    labels, epsilons, index = plan.model.labels, plan.settings.epsilons, outcome.breaks_at
    row: list[object] = [item.name, labels[item.target]]
    if index is not None:
        row += [f"{epsilons[index]:g}", labels[outcome.predictions[index] or 0]]
    if not index:
        return row
    between = math.floor(epsilons[index - 1]) + 1, math.ceil(epsilons[index])
    attempts = attack_file(
        plan.model, plan.image(item), item.target, native=plan.native, between=between
    )
    if file := finish(attempts):
        write_bytes(folder / (name := _png_name(item)), file.png)
        row += [name, file.epsilon, labels[file.predicted], file.survives_jpeg]
    return row


def _png_name(item: Item) -> str:
    """In its class's folder. Only a PNG keeps its name, so a.jpg and a.png cannot collide."""
    label = item.example.label
    folder = re.sub(r"^\.|[/\\:]", "_", label)  # a CSV's label may be any text
    name = f"{folder}/{item.name.removeprefix(f'{label}/')}"
    return name if name.endswith(".png") else f"{name}.png"
