"""A classifier's predictions over a labelled set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
import torch.nn.functional as F

from vitdemo.data.labelled import LabelledSet
from vitdemo.jobs.sets import Reader, for_classes, nothing_readable, outputs_of
from vitdemo.jobs.shelf import ModelRef, image_model
from vitdemo.report.metrics import Scores, score


@dataclass(frozen=True)
class Predictions:
    labels: tuple[str, ...]
    rows: tuple[tuple[int, int, float], ...]  # true class, predicted class, loss
    skipped: tuple[str, ...]


@torch.no_grad()
def predict(ref: ModelRef, data: LabelledSet) -> Iterator[Predictions]:
    model = image_model(for_classes(ref, data))
    model.require_labels()
    outputs, reader = outputs_of(model, data), Reader(data.examples, needs_one=False)
    views = ((outputs[example.label], model.preprocess.view(image)) for example, image in reader)
    batch_size = 16 if model.device.type == "cpu" else 128
    rows: tuple[tuple[int, int, float], ...] = ()
    while batch := list(islice(views, batch_size)):
        targets, pixels = zip(*batch, strict=True)
        logits = model(torch.stack(pixels).to(model.device)).cpu()
        losses = F.cross_entropy(logits, torch.tensor(targets), reduction="none")
        rows += tuple(zip(targets, logits.argmax(1).tolist(), losses.tolist(), strict=True))
        yield Predictions(model.labels, rows, reader.skipped)
    yield Predictions(model.labels, rows, reader.skipped)


def scores_of(shares: Sequence[Predictions]) -> tuple[Scores, tuple[str, ...]]:
    """The scores over every process's share, and the files that were skipped."""
    rows = [row for share in shares for row in share.rows]
    skipped = tuple(file for share in shares for file in share.skipped)
    if not rows:
        raise nothing_readable(skipped)
    targets, predicted, losses = zip(*rows, strict=True)
    return score(targets, predicted, losses, shares[0].labels), skipped
