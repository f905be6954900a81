"""A small ViT on CIFAR-10: trains `cifar10-vit`.

    python -m demos.cifar10 DATA

DATA has train/ and test/ class folders of CIFAR-10 (Krizhevsky 2009), which is published at
www.cs.toronto.edu/~kriz/cifar.html.
"""

from pathlib import Path

import typer
from matplotlib.figure import Figure

from demos.publish import FIGURES, write_table
from demos.training import ship, with_interval
from vitdemo import load
from vitdemo.data.images import open_image, to_image, to_pixels
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.evaluation import figures
from vitdemo.models.networks.vit import img_to_patch
from vitdemo.models.profile import profile

RECIPE = "--batch-size 128 --learning-rate 4e-3 --optimizer muon"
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


def main(data: Path) -> None:
    flags = f"--model vit --depthwise --epochs 8 {RECIPE}"
    shipped = ship(data, "cifar10-vit", flags, credit=CREDIT, terms=TERMS)
    parameters = profile(load("cifar10-vit")).parameters
    title = "`cifar10-vit`: Pre-LN, depth-wise MLP"
    rows = [(title, f"{parameters:,}", f"{8 * 48_000:,}", with_interval(shipped))]
    header = ("model", "parameters", "images seen", "test accuracy (95% interval)")
    write_table("results.md", "cifar10", header, rows)
    figures.save(patch_sequences(), FIGURES / "patch-sequences.png")


if __name__ == "__main__":
    typer.run(main)
