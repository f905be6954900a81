"""CNN + LSTM against Transformer decoders on Flickr8k: trains the three `flickr8k-*` models.

    python -m demos.captioners FLICKR8K COCO
    python -m demos.captioners FLICKR8K COCO --run runs/flickr8k-vgg16-lstm

FLICKR8K has the photos, captions and split lists of Flickr8k (Hodosh, Young and Hockenmaier 2013).
COCO has some of COCO's validation photos and captions (cocodataset.org), as everyday photos on
which to compare the models. It takes about three hours of one core, and resumes if it is stopped.
With --run it trains nothing: it scores that finished run, and adds it to the study.
"""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

import torch
import typer
from torch.utils.flop_counter import FlopCounterMode

from demos.publish import write_table
from demos.training import ship_with, train
from vitdemo import load
from vitdemo.api.models import choose
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import grams
from vitdemo.captioning.study import StudyRow, read_study, write_study
from vitdemo.data.captioned import open_captions
from vitdemo.data.words import words
from vitdemo.errors import ModelUnavailable
from vitdemo.evaluation.captioner import CaptionRow, caption_set, joined, per_image
from vitdemo.models.encoder import Encoder
from vitdemo.models.recorder import PlainAttention
from vitdemo.progress import finish

LSTM = (
    "--decoder lstm --optimizer muon --dropout 0.3 --batch-size 32 --learning-rate 4e-3 --epochs 8"
)
TRANSFORMER = "--optimizer muon --dropout 0.1 --batch-size 32 --learning-rate 3e-3 --epochs 4"
ENCODERS = {
    **{f"resnet{depth}": f"ResNet-{depth}" for depth in (18, 34, 50, 101)},
    **{f"vgg{depth}": f"VGG-{depth}" for depth in (13, 16, 19)},
    "siglip-b16": "SigLIP B/16",
}
DECODERS = {
    "LSTM": LSTM,
    "Transformer, 2 heads": f"{TRANSFORMER} --heads 2",
    "Transformer": TRANSFORMER,
}
MODELS = {
    **{f"{cnn}-lstm": (cnn, "LSTM") for cnn in ENCODERS if cnn != "siglip-b16"},
    "resnet50-transformer-2-heads": ("resnet50", "Transformer, 2 heads"),
    "resnet50-transformer": ("resnet50", "Transformer"),
    "siglip-transformer": ("siglip-b16", "Transformer"),
}
SHIPPED = ("resnet50-lstm", "resnet50-transformer", "siglip-transformer")
CREDIT = (
    "Flickr8k (Hodosh, Young and Hockenmaier 2013), with its official split of 6,000, 1,000 and "
    "1,000 photos, squashed to 224 px. It shows mostly people and dogs, and so do the captions."
)
TERMS = "The weights follow Flickr8k's terms: non-commercial research and education."
DANGLING = {"a", "an", "the", "and", "of", "in", "on", "with", "at", "to", "is", "are"}


@cache
def captioned(model: Path, data: Path) -> Sequence[CaptionRow]:
    """The test split's captions."""
    loaded, images = choose(str(model), "captioner").load(), open_captions(data)
    return joined([finish(caption_set(loaded, images, BeamSettings()))]).rows


def encoder_gflops(encoder: str) -> float:
    """For one photo. Unlike a speed, it is the same on every machine."""
    network = Encoder(load(encoder, device="cpu"), side=1)
    with torch.no_grad(), PlainAttention(), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, *network.preprocess.size))
    return round(counter.get_total_flops() / 1e9, 1)


def trained(data: Path, name: str) -> Path:
    def test_scores(folder: Path) -> dict[str, float]:
        return asdict(per_image(captioned(folder, data)).scores())

    encoder, decoder = MODELS[name]
    flags = f"--model {encoder} {DECODERS[decoder]}"
    if name not in SHIPPED:
        return train(data, f"flickr8k-{name}", flags, kind="captioner")
    return ship_with(test_scores, data, f"flickr8k-{name}", flags, "captioner", CREDIT, TERMS)


def repeats_its_subject(row: CaptionRow) -> bool:
    subjects = [pair for pair in grams(words(row.text), 2) if pair[0] in ("a", "an")]
    return len(set(subjects)) < len(subjects)


def stops_short(row: CaptionRow) -> bool:
    own = words(row.text)
    return not row.finished or not own or own[-1] in DANGLING


def scored(name: str, folder: Path, flickr8k: Path, coco: Path) -> StudyRow:
    encoder, decoder = MODELS[name]
    rows = captioned(folder, flickr8k)
    scores = asdict(per_image(rows).with_intervals())
    kept = ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "bleu_4_low", "bleu_4_high", "cider")
    return StudyRow(
        name=name,
        encoder=ENCODERS[encoder],
        decoder=decoder,
        **{key: round(scores[key], 4) for key in kept},
        cider_coco=round(per_image(captioned(folder, coco)).scores().cider, 4),
        repeated_subjects=sum(map(repeats_its_subject, rows)),
        unfinished=sum(map(stops_short, rows)),
        encoder_gflops=encoder_gflops(encoder),
    )


def add_to_study(row: StudyRow) -> None:
    by_name = {each.name: each for each in (*read_study(), row)}
    write_study([by_name[name] for name in MODELS if name in by_name])


def write_results() -> None:
    lines = [
        {
            "model": row.name,
            "BLEU-1": f"{row.bleu_1:.3f}",
            "BLEU-2": f"{row.bleu_2:.3f}",
            "BLEU-3": f"{row.bleu_3:.3f}",
            "BLEU-4": f"{row.bleu_4:.3f}",
            "its 95% interval": f"{row.bleu_4_low:.3f} to {row.bleu_4_high:.3f}",
            "CIDEr-D": f"{row.cider:.2f}",
            "CIDEr-D on COCO": f"{row.cider_coco:.2f}",
            "repeated subjects": row.repeated_subjects,
            "unfinished": row.unfinished,
            "encoder's GFLOPs": f"{row.encoder_gflops:.1f}",
        }
        for row in read_study()
    ]
    cells = [list(line.values()) for line in lines]
    write_table("results.md", "captioners", list(lines[0]), cells)


def main(flickr8k: Path, coco: Path, run: Path | None = None) -> None:
    if run:
        if (name := run.name.removeprefix("flickr8k-")) not in MODELS:
            raise typer.BadParameter(f"Call its folder flickr8k-NAME, with one of {list(MODELS)}.")
        add_to_study(scored(name, run, flickr8k, coco))
    else:
        for name, (encoder, _) in MODELS.items():
            try:
                choose(encoder, "classifier")
            except ModelUnavailable:
                print(f"{name} is left out: {encoder} could not be downloaded.")
                continue
            add_to_study(scored(name, trained(flickr8k, name), flickr8k, coco))
    write_results()


if __name__ == "__main__":
    typer.run(main)
