"""Do the maps lie on the object? Their weight inside COCO's true boxes, for every method.

    python -m demos.boxes COCO

COCO has `val2017/` (Lin et al. 2014, cocodataset.org) and `boxes.json`: `labels`, and `objects`,
each a `file`, a `label`, and `boxes` as left, top, right and bottom in shares of the photo.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
import typer
from torch import Tensor

from demos.publish import write_table
from vitdemo import load, open_image
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.cells import grid_of
from vitdemo.explanations.methods import explain
from vitdemo.models.preprocess import Framing
from vitdemo.progress import finish

BUMP, BUMP_WIDTH = "a bump in the centre", 0.15  # its standard deviation, in sides
ROLLOUTS = (BUMP, "rollout", "focused-rollout")


def bump(grid: tuple[int, int]) -> Tensor:
    y, x = (((torch.arange(n) + 0.5) / n - 0.5) ** 2 for n in grid)
    return (-(y[:, None] + x) / (2 * BUMP_WIDTH**2)).exp()


def in_boxes(values: Tensor, framing: Framing, boxes: Iterable[Sequence[float]]) -> list[float]:
    """Whether the middle of the map's peak is in a box, and the share of its weight that is."""
    width, height = framing.frame.size
    inside = torch.zeros(height, width)
    for x0, y0, x1, y1 in boxes:
        inside[round(y0 * height) : round(y1 * height), round(x0 * width) : round(x1 * width)] = 1
    left, top, right, bottom = framing.box
    seen, weights = inside[None, None, top:bottom, left:right], values.clamp(min=0).flatten()
    middles = F.interpolate(seen, values.shape, mode="nearest-exact").flatten()
    covered = F.adaptive_avg_pool2d(seen, (len(values), len(values[0]))).flatten()
    return [float(middles[weights.argmax()]), float(weights @ covered / weights.sum().clamp(1e-30))]


def score(model: Any, folder: Path, objects: list[Any], name: str) -> list[list[float]]:
    maps, scores = {}, []
    for each in objects:
        photo = open_image(folder / each["file"])
        needs_class = name != BUMP and METHODS[name].needs_class
        key = (each["file"], model.labels.index(each["label"]) if needs_class else 0)
        if name == BUMP:
            maps[key] = bump(grid_of(model))
        elif key not in maps:
            maps[key] = finish(explain(model, model.view(photo), name, key[1])).values
        scores.append(in_boxes(maps[key], model.preprocess.framing(photo), each["boxes"]))
    return scores


def means(scores: Iterable[list[float]]) -> list[str]:
    return [f"{fmean(column):.1%}" for column in zip(*scores, strict=True)]


def rollouts(folder: Path, objects: list[Any]) -> None:
    boxes = defaultdict(list)
    for each in objects:
        boxes[each["file"]] += each["boxes"]
    photos, rows = [{"file": file, "boxes": boxes[file]} for file in sorted(boxes)], []
    for model in map(load, ("vit-b16", "dinov2-s")):
        for name in ROLLOUTS:
            scores = score(model, folder, photos, name)
            rows.append((f"`{model.name}`", name, means(scores)[1], means(scores[1::2])[1]))
    header = ("model", "map", "weight in the boxes", "on the held-out half")
    write_table("results.md", "rollout-boxes", header, rows)


def zero_shot(folder: Path, objects: list[Any], labels: list[str], objects_for_slow: int) -> None:
    model, rows = load("siglip-b16", labels=labels), []
    held_out = sorted({each["file"] for each in objects})[1::2]
    for name in (BUMP, *sorted(METHODS, key=lambda n: (n != "read-out", not METHODS[n].is_quick))):
        chosen = objects if name == BUMP or METHODS[name].is_quick else objects[:objects_for_slow]
        scores = score(model, folder, chosen, name)
        rows.append((name if name == BUMP else f"`{name}`", len(scores), *means(scores)))
        if name == "read-out":
            rest = [s for s, each in zip(scores, chosen, strict=True) if each["file"] in held_out]
            rows.append(("the same, on the held-out half", len(rest), *means(rest)))
        header = ("map", "objects", "peak in a box", "weight in the boxes")
        write_table("results.md", "boxes", header, rows)


def main(coco: Path, objects_for_slow: int = 2) -> None:
    truth = json.loads((coco / "boxes.json").read_text(encoding="utf-8"))
    rollouts(coco / "val2017", truth["objects"])
    zero_shot(coco / "val2017", truth["objects"], truth["labels"], objects_for_slow)


if __name__ == "__main__":
    typer.run(main)
