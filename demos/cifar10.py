"""A small ViT on CIFAR-10: trains `cifar10-vit`.

    python -m demos.cifar10 DATA

DATA has train/ and test/ class folders of CIFAR-10 (Krizhevsky 2009), which is published at
www.cs.toronto.edu/~kriz/cifar.html.
"""

from pathlib import Path

import typer
from matplotlib.figure import Figure

from demos.publish import FIGURES, write_table
from demos.training import Headline, ship, with_interval
from vitdemo import load
from vitdemo.data.images import open_image, to_image, to_pixels
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.evaluation import figures
from vitdemo.models.catalog import MOVED
from vitdemo.models.networks.vit import img_to_patch
from vitdemo.models.profile import profile

RECIPE = "--batch-size 128 --learning-rate 4e-3 --optimizer muon"
FIRST_EPOCHS, SECOND_EPOCHS = 8, 34
FIRST_STAGE = f"--model vit --depthwise --epochs {FIRST_EPOCHS} {RECIPE}"
SECOND_STAGE = (
    f"--model checkpoints/cifar10-vit --tune all --mix 0.5 --epochs {SECOND_EPOCHS} "
    "--batch-size 128 --learning-rate 3e-3 --weight-decay 0.15 --optimizer muon"
)
CREDIT = (
    "CIFAR-10 (Krizhevsky 2009, *Learning Multiple Layers of Features from Tiny Images*): 48,000 "
    "training images, with 2,000 more held out for validation. That copy of them had been saved as "
    "JPEG (mean error 4 of 255). The test images are the first 2,500, with exact pixels."
)
TERMS = "The weights follow CIFAR-10's terms. Its authors ask that the report above be cited."


def patch_sequences() -> Figure:
    examples = open_set(BUNDLED).sample(3).examples
    figure = Figure(figsize=(12, 1.9), layout="constrained")
    rows = figure.subplots(len(examples), 2, width_ratios=(1, 18))
    for (whole, sequence), example in zip(rows, examples, strict=True):
        image = open_image(example.path)
        whole.imshow(image)
        patches = img_to_patch(to_pixels(image)[None], 4, flatten=False)[0]
        for place, patch in enumerate(patches):
            row, column = divmod(place, 32)
            sequence.imshow(to_image(patch), extent=(column, column + 0.88, -row - 0.88, -row))
        sequence.set(xlim=(0, 32), ylim=(-2, 0))
        whole.set_axis_off()
        sequence.set_axis_off()
    return figure


def row_of(title: str, epochs: int, scores: Headline) -> tuple[str, ...]:
    parameters = profile(load("cifar10-vit")).parameters
    return title, f"{parameters:,}", str(epochs), with_interval(scores)


def main(data: Path) -> None:
    first = ship(data, "cifar10-vit", FIRST_STAGE, credit=CREDIT, terms=TERMS)
    credit = (
        f"{CREDIT} It is `checkpoints/cifar10-vit`, which had {FIRST_EPOCHS} epochs from scratch, "
        "trained further on the same images. The short name `cifar10-vit` opens this folder."
    )
    second = ship(data, MOVED["cifar10-vit"], SECOND_STAGE, credit=credit, terms=TERMS)
    rows = [
        row_of("`cifar10-vit`", FIRST_EPOCHS + SECOND_EPOCHS, second),
        row_of("its first stage, `checkpoints/cifar10-vit`", FIRST_EPOCHS, first),
    ]
    header = ("model", "parameters", "epochs", "test accuracy (95% interval)")
    write_table("results.md", "cifar10", header, rows)
    figures.save(patch_sequences(), FIGURES / "patch-sequences.png")


if __name__ == "__main__":
    typer.run(main)
