"""How the sweep's time and memory grow with the number of images.

    python -m benchmarks.scaling DATA

DATA has CIFAR-10 class folders with at least 5,000 images.
"""

import typer

from benchmarks.memory import run_measured
from demos.publish import hardware, write_table
from vitdemo.models.hardware import pick_device


def main(data: str) -> None:
    rows = []
    for count in (500, 5000):
        result, peak = run_measured("attack", data, "--model", "cifar10-vit", "--limit", count)
        seconds, count = result["seconds"], result["count"]
        rows.append(
            (f"{count:,}", f"{seconds:.1f}", f"{1000 * seconds / count:.1f}", f"{peak:.2f}")
        )
    header = ("images", "seconds", "ms per image", "peak memory, GB")
    write_table(
        "benchmarks.md", "scaling", header, rows, f"`cifar10-vit`. {hardware(pick_device())}."
    )


if __name__ == "__main__":
    typer.run(main)
