"""CNN + LSTM against Transformer decoders on Flickr8k: trains the three `flickr8k-*` models.

    python -m demos.captioners FLICKR8K COCO

FLICKR8K has the photos, captions and split lists of Flickr8k (Hodosh, Young and Hockenmaier 2013).
COCO has some of COCO's validation photos and captions (cocodataset.org), as everyday photos on
which to compare the models. It takes about two hours of one core, and resumes if it is stopped.
"""

import random
import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from statistics import quantiles

import typer

from demos.publish import hardware, write_table
from demos.training import ship_with, train
from vitdemo import load
from vitdemo.api.models import choose
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import bleu, grams
from vitdemo.captioning.tree import grow_trees
from vitdemo.data.captioned import open_captions
from vitdemo.data.images import open_image
from vitdemo.data.samples import PHOTOS
from vitdemo.data.words import words
from vitdemo.errors import ModelUnavailable
from vitdemo.evaluation.captioner import CaptionRow, CaptionRows, caption_set, scores_of
from vitdemo.models.hardware import pick_device
from vitdemo.progress import finish

LSTM = (
    "--decoder lstm --optimizer muon --dropout 0.3 --batch-size 32 --learning-rate 4e-3 --epochs 8"
)
TRANSFORMER = "--optimizer muon --dropout 0.1 --batch-size 32 --learning-rate 3e-3 --epochs 4"
# name: (encoder, flags)
MODELS = {
    "resnet18-lstm": ("resnet18", LSTM),
    "resnet34-lstm": ("resnet34", LSTM),
    "resnet50-lstm": ("resnet50", LSTM),
    "resnet101-lstm": ("resnet101", LSTM),
    **{f"vgg{depth}-lstm": (f"vgg{depth}", LSTM) for depth in (13, 16, 19)},
    "resnet50-transformer-2-heads": ("resnet50", f"{TRANSFORMER} --heads 2"),
    "resnet50-transformer": ("resnet50", TRANSFORMER),
    "siglip-transformer": ("siglip-b16", TRANSFORMER),
}
SHIPPED = ("resnet50-lstm", "resnet50-transformer", "siglip-transformer")
CREDIT = (
    "Flickr8k (Hodosh, Young and Hockenmaier 2013), with its official split of 6,000, 1,000 and "
    "1,000 photos, squashed to 224 px. It shows mostly people and dogs, and so do the captions."
)
TERMS = "The weights follow Flickr8k's terms: non-commercial research and education."
DANGLING = {"a", "an", "the", "and", "of", "in", "on", "with", "at", "to", "is", "are"}


@cache
def captioned(model: Path, data: Path) -> tuple[CaptionRows, float]:
    """The test split's captions, and the images a second, with the encoder's time."""
    loaded, images = choose(str(model), "captioner").load(), open_captions(data)
    started = time.perf_counter()
    said = finish(caption_set(loaded, images, BeamSettings()))
    return said, len(said.rows) / (time.perf_counter() - started)


def trained(data: Path, name: str, flags: str) -> Path:
    def test_scores(folder: Path) -> dict[str, float]:
        return asdict(scores_of([captioned(folder, data)[0]])[0])

    if name not in SHIPPED:
        return train(data, f"flickr8k-{name}", flags, kind="captioner")
    return ship_with(test_scores, data, f"flickr8k-{name}", flags, "captioner", CREDIT, TERMS)


def bleu_4_interval(rows: Sequence[CaptionRow]) -> str:
    """A 95% interval, from resampling the images."""
    pairs = [(words(row.text), list(map(words, row.references))) for row in rows]
    samples = (random.Random(seed).choices(pairs, k=len(pairs)) for seed in range(100))
    low, *_, high = quantiles((bleu(*zip(*s, strict=True))[3] for s in samples), n=40)
    return f"{100 * low:.1f} to {100 * high:.1f}"


def faults(rows: Sequence[CaptionRow]) -> tuple[int, int]:
    """Captions that name a subject twice ("a man and a man"), and those that stop short."""
    said = [words(row.text) for row in rows]
    subjects = [[pair for pair in grams(each, 2) if pair[0] in ("a", "an")] for each in said]
    cut = sum(
        not row.finished or not w or w[-1] in DANGLING for row, w in zip(rows, said, strict=True)
    )
    return sum(len(set(each)) < len(each) for each in subjects), cut


def main(flickr8k: Path, coco: Path) -> None:
    rows, examples = [], []
    for name, (encoder, flags) in MODELS.items():
        try:
            choose(encoder, "classifier")
        except ModelUnavailable:
            print(f"{name} is left out: {encoder} could not be downloaded.")
            continue
        folder = trained(flickr8k, name, f"--model {encoder} {flags}")
        trees = finish(grow_trees(load(folder), map(open_image, PHOTOS.values()), BeamSettings()))
        examples.append((name, *(tree.captions[0].text for tree in trees)))
        test, speed = captioned(folder, flickr8k)
        s, everyday = (scores_of([each])[0] for each in (test, captioned(folder, coco)[0]))
        bleus = (f"{100 * score:.1f}" for score in (s.bleu_1, s.bleu_2, s.bleu_3, s.bleu_4))
        ciders = (f"{s.cider:.2f}", f"{everyday.cider:.2f}")
        rows.append(
            (name, *bleus, bleu_4_interval(test.rows), *ciders, *faults(test.rows), f"{speed:.1f}")
        )
    header = ("model", "BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "its 95% interval", "CIDEr-D")
    header += ("CIDEr-D on COCO", "repeated subjects", "unfinished", "images a second")
    write_table("results.md", "captioners", header, rows, f"{hardware(pick_device())}.")
    write_table("results.md", "captions", ("model", *PHOTOS), examples)


if __name__ == "__main__":
    typer.run(main)
