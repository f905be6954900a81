"""Does the ranking of heads hold? The class's probability without the top 10%, and a random 10%.

python -m demos.heads PHOTOS [--model NAME ...] [--count 20]
"""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

import vitdemo
from demos.publish import write_table
from vitdemo.data.labelled import open_set
from vitdemo.data.reader import Reader
from vitdemo.explanations.ablation import RANDOM_ORDERS, random_heads, ranked_heads

MODELS = ["vit-b16", "vit-s16"]


def row_of(name: str, photos: Path, count: int) -> tuple[object, ...]:
    model, rows = vitdemo.load(name), []
    for number, (_, photo) in enumerate(Reader(open_set(photos).sample(count))):
        traced = vitdemo.trace(model, photo)
        target = int(traced.logits.argmax())
        effects = traced.head_effects(target)
        tenth = round(effects.numel() / 10)
        seeds = range(number * RANDOM_ORDERS, (number + 1) * RANDOM_ORDERS)
        orders = [ranked_heads(effects), *(random_heads(effects, seed) for seed in seeds)]
        passes = [traced, *(vitdemo.trace(model, photo, heads_off=each[:tenth]) for each in orders)]
        whole, ranked, *random = (each.logits.softmax(0)[target].item() for each in passes)
        rows.append((whole, ranked, fmean(random)))
    before, without_top, without_random = map(fmean, zip(*rows, strict=True))
    ratio = (before - without_top) / (before - without_random)
    shares = (f"{each:.1%}" for each in (before, without_top, without_random))
    return f"`{name}`", len(rows), f"{tenth} of {effects.numel()}", *shares, f"{ratio:.1f}"


def main(
    photos: Path, model: Annotated[list[str], typer.Option()] = MODELS, count: int = 20
) -> None:
    header = ("model", "photos", "heads off", "all on", "top 10% off", "random 10% off")
    rows = [row_of(name, photos, count) for name in model]
    write_table("results.md", "heads", (*header, "ratio of the falls"), rows)


if __name__ == "__main__":
    typer.run(main)
