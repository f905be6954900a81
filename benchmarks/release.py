"""The commands beside those of an earlier release, in turns, each with an empty cache.

    python -m benchmarks.release COMMIT CIFAR10 IMAGENET FLICKR8K

CIFAR10 and IMAGENET have class folders, and FLICKR8K is a captioned set.
"""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from demos.publish import hardware, write_table
from vitdemo.models.hardware import pick_device

ROOT = Path(__file__).parents[1]


def timings(tree: Path, title: str, line: str) -> Iterator[tuple[str, float]]:
    """The whole command's seconds, and those that it reports for its parts."""
    with TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "vitdemo", *line.format(scratch).split()]
        environment, started = os.environ | {"VITDEMO_CACHE": scratch}, time.perf_counter()
        done = subprocess.run(command, cwd=tree, env=environment, check=True, capture_output=True)
        yield title, time.perf_counter() - started
    answer = json.loads(done.stdout) if "--json" in line else {}
    if "seconds" in answer:
        yield f"{title}: the sweep alone", answer["seconds"]
    for name, scores in answer.get("methods", {}).items():
        if name != "random":
            yield f"{title}: one `{name}` map", scores["seconds"]


def main(commit: str, cifar10: Path, imagenet: Path, flickr8k: Path, turns: int = 2) -> None:
    cifar, photos, captioned = (path.resolve() for path in (cifar10, imagenet, flickr8k))
    lines = {
        "`--help`": "--help",
        "`attack`, `cifar10-vit`": f"attack {cifar} --model cifar10-vit --limit 500 --json",
        "`attack`, `siglip-b16`": "attack --model siglip-b16 --limit 2 --json",
        "`faithfulness`, `vit-b16`": f"faithfulness {photos} --model vit-b16 --limit 2 --json "
        "--methods attention,rollout,grad-rollout,legrad,grad-cam",
        "`evaluate`, `resnet18`": f"evaluate {photos} --model resnet18",
        "`evaluate`, a captioner": f"evaluate {captioned} --model flickr8k-resnet50-transformer "
        "--limit 64",
        "`audit`, `cifar10-vit`": f"audit {cifar} --model cifar10-vit --out {{}}/report.html",
    }
    seconds: dict[str, dict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
    with TemporaryDirectory() as folder:
        release = Path(folder)
        subprocess.run(["git", "clone", "--quiet", ROOT, release], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=release, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", "vitdemo"], cwd=release)
        for title, line in lines.items():
            for tree in (release, ROOT) * turns:
                for name, taken in timings(tree, title, line):
                    seconds[name][tree].append(taken)
    best = {name: (min(taken[release]), min(taken[ROOT])) for name, taken in seconds.items()}
    rows = [
        (name, f"{old:.2f}", f"{new:.2f}", f"{new / old:.2f}") for name, (old, new) in best.items()
    ]
    note = f"Seconds, the best of {turns} turns. {hardware(pick_device())}."
    write_table("benchmarks.md", "release", ("", commit, "now", "ratio"), rows, note)


if __name__ == "__main__":
    typer.run(main)
