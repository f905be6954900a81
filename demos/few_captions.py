"""What 60 captions teach a shipped captioner, on a narrow subject and on a broad one.

    python -m demos.few_captions PLANTVILLAGE COCO

PLANTVILLAGE is as for `demos.tomato`, and COCO as for `demos.captioners`. The leaves have no
captions, so each gets one that is made from the name of its class.
"""

import csv
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

import vitdemo
from demos.publish import write_table
from vitdemo.api.compare_captioners import CaptionComparison
from vitdemo.data.captioned import Captioned, open_captions
from vitdemo.data.labelled import open_set

BASE = "flickr8k-resnet50-transformer"
PHOTOS = 60  # to train on, and as many others to score on
LEAF_CAPTIONS = {
    "Tomato___Early_blight": "a tomato leaf with early blight on a grey background",
    "Tomato___Leaf_Mold": "a tomato leaf with leaf mold on a grey background",
    "Tomato___healthy": "a healthy tomato leaf on a grey background",
}


def leaves(plantvillage: Path, split: str) -> list[Captioned]:
    images = open_set(plantvillage, split)
    chosen = images.only(each for each in images.examples if each.label in LEAF_CAPTIONS)
    sample = chosen.sample(PHOTOS).examples
    return [Captioned(each.path, (LEAF_CAPTIONS[each.label],)) for each in sample]


def everyday_photos(coco: Path) -> tuple[list[Captioned], list[Captioned]]:
    """Those to train on keep one caption each, and those to score on keep all five."""
    examples = open_captions(coco).sample(2 * PHOTOS).examples
    train = [Captioned(each.path, each.captions[:1]) for each in examples[::2]]
    return train, list(examples[1::2])


def as_folder(examples: Iterable[Captioned], folder: Path) -> Path:
    folder.mkdir()
    with (folder / "captions.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(("image", "caption"))
        for number, example in enumerate(examples):
            name = f"{number}{example.path.suffix}"
            (folder / name).write_bytes(example.path.read_bytes())
            table.writerows((name, caption) for caption in example.captions)
    return folder


def before_and_after(train: list[Captioned], test: list[Captioned]) -> list[str]:
    """BLEU-4 and CIDEr-D, each before and after fine-tuning."""
    with TemporaryDirectory() as scratch:
        tuned = Path(scratch, "tuned")
        train_folder = as_folder(train, Path(scratch, "learn"))
        vitdemo.train(train_folder, tuned, kind="captioner", model=BASE)
        compared = vitdemo.compare(BASE, tuned, as_folder(test, Path(scratch, "score")))
    assert isinstance(compared, CaptionComparison)
    return [
        f"{score.first:.3f} to {score.second:.3f} ({score.low:+.3f} to {score.high:+.3f})"
        for score in (compared.bleu_4, compared.cider)
    ]


def main(plantvillage: Path, coco: Path) -> None:
    subjects = {
        "Tomato leaves of three classes": (
            leaves(plantvillage, "train"),
            leaves(plantvillage, "test"),
        ),
        "COCO's everyday photos": everyday_photos(coco),
    }
    rows = [(title, *before_and_after(*photos)) for title, photos in subjects.items()]
    header = ("photos", "BLEU-4, before and after", "CIDEr-D, before and after")
    note = "In brackets is the 95% interval of the gain."
    write_table("results.md", "few-captions", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
