"""Whether the audit finds faults that were put there, and how good a head on few photos is.

    python -m demos.planted_faults PLANTVILLAGE

PLANTVILLAGE is as for `demos.tomato`.
"""

import random
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer
from PIL import ImageEnhance
from sklearn.linear_model import LogisticRegression

import vitdemo
from demos.publish import hardware, write_table
from vitdemo.data.labelled import open_set

QUICK = {"sample": 1, "attack_sample": 1}  # the parts that are not judged here


def changed_labels(leaves: Path, scratch: Path) -> tuple[str, str]:
    files, dice = sorted((leaves / "test").glob("*/*")), random.Random(0)
    classes, changed = sorted({f.parent.name for f in files}), dice.sample(files, len(files) // 10)
    for number, file in enumerate(files):
        others = [name for name in classes if name != file.parent.name]
        folder = scratch / (dice.choice(others) if file in changed else file.parent.name)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / f"{number}{'-changed' * (file in changed)}{file.suffix}")
    first = vitdemo.audit("tomato-cnn", scratch, **QUICK).suspect_labels[: len(changed)]
    found = sum("-changed" in suspect.file for suspect in first)
    fault = f"{len(changed)} of {len(files)} leaves' labels changed, for `tomato-cnn`"
    return fault, f"{found} of the first {len(first)} suspects are among them"


def darkened(scratch: Path) -> tuple[str, str]:
    examples = open_set("cifar10-200").examples
    dark = random.Random(0).sample(range(len(examples)), len(examples) // 5)
    for number, example in enumerate(examples):
        (scratch / example.label).mkdir(parents=True, exist_ok=True)
        image = ImageEnhance.Brightness(example.open()).enhance(0.1 if number in dark else 1)
        image.save(scratch / example.label / f"{number}.png")
    first = vitdemo.audit("cifar10-vit", scratch, **QUICK).slices[0]
    fault = "A fifth of `cifar10-200` at a tenth of its brightness, for `cifar10-vit`"
    return fault, f"The first slice is {first.name}: {first.count} images"


def small_head(leaves: Path, scratch: Path) -> None:
    dice = random.Random(0)
    for folder in dice.sample(sorted((leaves / "train").iterdir()), 4):
        (own := scratch / "train" / folder.name).mkdir(parents=True)
        for file in dice.sample(sorted(folder.iterdir()), 12):
            shutil.copy(file, own)
        shutil.copytree(leaves / "test" / folder.name, scratch / "test" / folder.name)
    command = ["train", "classifier", scratch / "train", "--out", scratch / "run"]
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "vitdemo", *command], check=True)
    seconds, ours = (
        time.perf_counter() - started,
        vitdemo.evaluate(scratch / "run", scratch / "test"),
    )

    trunk = vitdemo.load("dinov2-s")

    def features(split: str) -> tuple[torch.Tensor, list[str]]:
        examples = open_set(scratch / split).examples
        rows = [trunk(trunk.view(example.open())).cpu() for example in examples]
        return torch.cat(rows), [example.label for example in examples]

    peer = LogisticRegression(max_iter=5000).fit(*features("train")).score(*features("test"))
    header = ("test photos", "`train classifier`", "its seconds", "scikit-learn")
    row = (ours.count, f"{ours.accuracy:.1%}", f"{seconds:.0f}", f"{peer:.1%}")
    write_table("results.md", "small-head", header, [row], f"{hardware(trunk.device)}.")


def main(leaves: Path) -> None:
    with TemporaryDirectory() as folder:
        small_head(leaves, Path(folder, "few"))
        rows = [changed_labels(leaves, Path(folder, "leaves")), darkened(Path(folder, "dark"))]
    write_table("results.md", "planted-faults", ("the fault", "what the audit says"), rows)


if __name__ == "__main__":
    typer.run(main)
