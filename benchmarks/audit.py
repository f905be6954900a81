"""How the audit's time and memory grow with the number of images, beside `evaluate`'s time.

    python -m benchmarks.audit DATA

DATA has CIFAR-10 class folders with at least 25,000 images.
"""

import time
from tempfile import TemporaryDirectory

import typer

from benchmarks.memory import run_measured
from demos.publish import hardware, write_table
from vitdemo.models.hardware import pick_device


def measured(*arguments: object) -> tuple[str, str]:
    started = time.perf_counter()
    _, peak = run_measured(*arguments, "--model", "cifar10-vit")
    return f"{time.perf_counter() - started:.0f}", f"{peak:.2f}"


def main(data: str) -> None:
    rows = []
    for count in (1000, 5000, 25_000):
        with TemporaryDirectory() as scratch:
            audit = measured("audit", data, "--limit", count, "--out", f"{scratch}/report.html")
        rows.append((f"{count:,}", *audit, measured("evaluate", data, "--limit", count)[0]))
    header = ("images", "`audit`, seconds", "its peak memory, GB", "`evaluate`, seconds")
    write_table(
        "benchmarks.md", "audit", header, rows, f"`cifar10-vit`. {hardware(pick_device())}."
    )


if __name__ == "__main__":
    typer.run(main)
