"""Gives a finished classifier the summary of its training features, and renews its card.

    python -m demos.summarise FOLDER DATA

DATA is the set that it was trained on. The weights and the config stay as they are.
"""

from collections.abc import Iterable
from pathlib import Path

import torch
import typer

from vitdemo import load
from vitdemo.data.labelled import LabelledSet, splits_of
from vitdemo.evaluation.card import sections_of, write_card
from vitdemo.evaluation.seen import was_seen
from vitdemo.models.base import ImageModel
from vitdemo.models.familiarity import Features, FeatureSummary, logits_and_features
from vitdemo.models.files import checkpoint
from vitdemo.training.sets import TrainingSet, training_set
from vitdemo.training.summary import SetFeatures, summarise

PER_CLASS = 80  # training images, on average
MOST_HELD_OUT = 1000
BATCH = 16


@torch.no_grad()
def features_of(model: ImageModel, images: LabelledSet) -> Features:
    batches = []
    for start in range(0, len(images), BATCH):
        examples = images.examples[start : start + BATCH]
        pixels = torch.cat([model.view(example.open()) for example in examples])
        batches.append(logits_and_features(model, pixels)[1].to("cpu", copy=True))
    return torch.cat(batches)


def add_summary(folder: Path, train: LabelledSet, held_out: LabelledSet) -> None:
    model = load(folder)
    sample = train.sample(PER_CLASS * len(train.classes))
    targets = torch.tensor([model.labels.index(example.label) for example in sample.examples])
    unseen = features_of(model, held_out.sample(MOST_HELD_OUT))
    summary = summarise(SetFeatures(features_of(model, sample), targets, unseen))
    checkpoint.write_summary(folder, FeatureSummary((summary,)))


def renew_card(folder: Path, notes: Iterable[str] = (), **sections: str | None) -> None:
    """`data`, `terms` and `command` replace those parts of the card, and the others stay."""
    config, old = checkpoint.read_config(folder, checkpoint.Checkpoint), sections_of(folder)
    kept = {
        "data": old.get("Data", ""),
        "terms": old.get("Terms", "").partition(" Its base")[0],  # which `write_card` adds again
        "command": old.get("Command", "").removeprefix("```sh").removesuffix("```").strip(),
    }
    given = {name: text for name, text in sections.items() if text}
    write_card(folder, config, notes=notes, **kept | given)


def with_held_out(data: TrainingSet, trained_on: str | None, seed: int) -> TrainingSet:
    """Its val split, else the images that the model has no record of, else the seed's draw."""
    if data.val or not trained_on:
        return data.with_validation(seed)
    unseen = {each for each in data.train.examples if not was_seen(each.open(), trained_on)}
    train = data.train.only(each for each in data.train.examples if each not in unseen)
    val = data.train.only(each for each in data.train.examples if each in unseen)
    return TrainingSet(data.name, train, val)


def main(
    folder: Path,
    data: Path,
    seed: int = 0,
    credit: str | None = None,
    terms: str | None = None,
    command: str | None = None,
) -> None:
    """`--credit`, `--terms` and `--command` replace those parts of the card."""
    trained_on = checkpoint.read_config(folder, checkpoint.Checkpoint).trained_on
    images = with_held_out(training_set(data.name, splits_of(data)), trained_on, seed)
    add_summary(folder, images.train, images.val)
    renew_card(folder, data=credit, terms=terms, command=command)


if __name__ == "__main__":
    typer.run(main)
