"""The accuracy of the pretrained models as vitdemo loads them, a check on its preprocessing.

    python -m demos.pretrained CIFAR10 IMAGENET

The arguments are class folders of CIFAR-10's test images, named by their index, and of ImageNet
validation photos (image-net.org).
"""

import typer

from demos.publish import write_table
from demos.training import with_interval
from vitdemo import load
from vitdemo.data.labelled import open_set
from vitdemo.evaluation.classifier import predict, scores_of
from vitdemo.progress import finish


def main(cifar10: str, imagenet: str) -> None:
    cifar, rows = open_set(cifar10), []
    for model, title, data in (
        ("siglip-b16", "the first CIFAR-10 test images", cifar.only(cifar.examples[:200])),
        ("vit-b16", "ImageNet validation photos", open_set(imagenet)),
    ):
        scores, _ = scores_of([finish(predict(load(model), data))])
        rows.append((f"`{model}` on {title}", scores.count, with_interval(scores)))
    write_table("results.md", "pretrained", ("", "images", "accuracy (95% interval)"), rows)


if __name__ == "__main__":
    typer.run(main)
