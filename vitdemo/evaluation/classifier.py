"""A classifier's predictions over a labelled set."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.data.images import Picture
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.data.reader import Reader, nothing_readable
from vitdemo.evaluation.class_order import order_warnings
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.metrics import Scores, chance_warnings, score
from vitdemo.evaluation.seen import seen_warnings, was_seen
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import for_classes, outputs_of
from vitdemo.models.hardware import cpu_batch_size
from vitdemo.models.hooks import with_features
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import Notice

GPU_BATCH = 128


@dataclass(frozen=True)
class PredictedRows:
    labels: tuple[str, ...]
    rows: tuple[Row, ...]
    skipped: tuple[str, ...]


@torch.no_grad()
def predict(
    model: ImageModel,
    data: LabelledSet,
    look: Callable[[Example, Picture], None] = lambda *_: None,
    features: list[Tensor] | None = None,
) -> Iterator[PredictedRows]:
    """`look` is shown each image as it is read, which saves the caller from decoding it again.

    Each batch's features are added to `features`.
    """
    model = for_classes(model, data)
    outputs, reader = outputs_of(model, data), Reader(data, needs_one=False)
    images = iter(reader)
    size = cpu_batch_size(model) if model.device.type == "cpu" else GPU_BATCH

    def read(example: Example, image: Picture) -> tuple[Example, Tensor, bool]:
        look(example, image)
        return example, model.preprocess.view(image), was_seen(image, model.trained_on)

    def next_batch() -> list[tuple[Example, Tensor, bool]]:
        return [read(*each) for each in islice(images, size)]

    forward = (lambda pixels: (model(pixels), pixels)) if features is None else with_features(model)
    rows: tuple[Row, ...] = ()
    with ThreadPoolExecutor(1) as decoder:  # it reads the next batch while the model runs this one
        coming = decoder.submit(next_batch)
        while batch := coming.result():
            coming = decoder.submit(next_batch)
            examples, pixels, seen = zip(*batch, strict=True)
            stacked = torch.stack(pixels).to(model.device, memory_format=model.memory_format)
            logits, found = forward(stacked)
            logits = logits.cpu()
            if features is not None:
                # A class token is a view, which would keep all the tokens in memory.
                features.append(found.to("cpu", torch.float32, copy=True))
            targets = torch.tensor([outputs[example.label] for example in examples])
            model.require_numbers(logits)
            predicted, confidences, losses = _judged(model, logits, targets)
            columns = (column.tolist() for column in (targets, predicted, confidences, losses))
            rows += tuple(map(Row, [e.name for e in examples], *columns, seen))
            yield PredictedRows(model.answers, rows, reader.skipped)
    yield PredictedRows(model.answers, rows, reader.skipped)


def _judged(model: ImageModel, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each image's answer, the confidence in it, and the loss."""
    predicted = model.verdicts(logits).argmax(1)
    if not model.multi_label:
        losses = F.cross_entropy(logits, targets, reduction="none")
        return predicted, logits.softmax(1).amax(1), losses
    wanted = F.one_hot(targets, logits.shape[1]).float()
    losses = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none").mean(1)
    return predicted, logits.abs().sigmoid().prod(1), losses


def warnings_of(model: ImageModel, data: LabelledSet, rows: Sequence[Row]) -> list[Notice]:
    """Whatever should be known beside the accuracy."""
    right = [row.predicted == row.target for row in rows]
    reordered = [] if isinstance(model, ZeroShot) else order_warnings(rows, model.labels)
    chance = chance_warnings(sum(right) / len(rows), len(rows), len(model.labels))
    return [*data.notices, *reordered, *chance, *seen_warnings(rows)]


def scores_of(shares: Sequence[PredictedRows]) -> tuple[Scores, tuple[str, ...]]:
    """The scores over every process's share, and the files that were skipped."""
    rows = [row for share in shares for row in share.rows]
    skipped = tuple(file for share in shares for file in share.skipped)
    if not rows:
        raise nothing_readable(skipped)
    targets, predicted = [row.target for row in rows], [row.predicted for row in rows]
    return score(targets, predicted, [row.loss for row in rows], shares[0].labels), skipped
