"""Each quick method's time beside one plain forward pass, and every method's peak memory.

python -m benchmarks.explain
"""

import time
from collections.abc import Callable
from statistics import median

import torch

from benchmarks.memory import run_measured
from demos.publish import hardware, write_table
from vitdemo import load, open_image
from vitdemo.data.samples import PHOTOS
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import explain
from vitdemo.progress import finish


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def main() -> None:
    # First, while this process is small: a child's peak starts from its parent's.
    command = ("explain", PHOTOS["coffee"], "--model", "vit-b16", "--method")
    methods = {name: method for name, method in METHODS.items() if "text" not in method.needs}
    peaks = {name: run_measured(*command, name)[1] for name in methods}
    model = load("vit-b16")
    pixels = model.view(open_image(PHOTOS["coffee"]))

    @torch.no_grad()
    def plain() -> int:
        return int(model(pixels).argmax())

    def one_map(name: str) -> None:
        finish(explain(model, pixels, name, target))

    target, rows = plain(), []
    for name, method in methods.items():
        if method.is_quick:  # `demos.faithfulness` times the slow ones
            # In turns, so that both feel the same drift in the machine's speed.
            turns = [(seconds(plain), seconds(one_map, name)) for _ in range(9)]
            forward, taken = map(median, zip(*turns, strict=True))
            times = (f"{taken:.2f}", f"{taken / forward:.2f}")
            rows.append((f"`{name}`", *times, f"{peaks.pop(name):.1f}"))
    header = ("method", "seconds", "plain forward passes", "peak memory, GB")
    note = f"The slow methods peak at {max(peaks.values()):.1f} GB at most.\n"
    note += f"`vit-b16`. {hardware(model.device)}."
    write_table("benchmarks.md", "explain", header, rows, note)


if __name__ == "__main__":
    main()
