"""A classifier's predictions over a labelled set."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor

from vitdemo.caller import setting
from vitdemo.data.images import Picture
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.data.reader import Reader, nothing_readable
from vitdemo.errors import InputError
from vitdemo.evaluation.class_order import order_warnings
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.metrics import Scores, chance_warnings, score
from vitdemo.evaluation.seen import seen_warnings, was_seen
from vitdemo.evaluation.shift import shift_notices
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import for_classes, outputs_of
from vitdemo.models.familiarity import logits_and_features
from vitdemo.models.hardware import cpu_batch_size
from vitdemo.models.hooks import with_features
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
    forward = _Forward(model, size, needs_features=features is not None)
    summary = model.feature_summary

    def read(example: Example, image: Picture) -> tuple[Example, Tensor, bool]:
        look(example, image)
        return example, model.preprocess.view(image), was_seen(image, model.trained_on)

    def next_batch() -> list[tuple[Example, Tensor, bool]]:
        return [read(*each) for each in islice(images, size)]

    rows: tuple[Row, ...] = ()
    with ThreadPoolExecutor(1) as decoder:  # it reads the next batch while the model runs this one
        coming = decoder.submit(next_batch)
        while batch := coming.result():
            coming = decoder.submit(next_batch)
            examples, pixels, seen = zip(*batch, strict=True)
            logits, found = forward(torch.stack(pixels))
            if features is not None:
                features.append(found)
            model.require_numbers(logits)
            targets = torch.tensor([outputs[example.label] for example in examples])
            predicted, confidences, losses = _judged(model, logits, targets)
            columns = (column.tolist() for column in (targets, predicted, confidences, losses))
            unfamiliar = summary.unfamiliar(found).tolist() if summary else [None] * len(batch)
            rows += tuple(map(Row, [e.name for e in examples], *columns, seen, unfamiliar))
            yield PredictedRows(model.answers, rows, reader.skipped)
    yield PredictedRows(model.answers, rows, reader.skipped)


class _Forward:
    """Logits and features, on the CPU. When memory runs out, it halves the batch for good."""

    def __init__(self, model: ImageModel, batch_size: int, *, needs_features: bool) -> None:
        self.model, self.batch_size = model, batch_size
        self.run: Callable[[Tensor], tuple[Tensor, Tensor]]
        if model.feature_summary:
            self.run = partial(logits_and_features, model)
        elif needs_features:
            self.run = with_features(model)
        else:
            self.run = lambda pixels: (model(pixels), torch.empty(len(pixels), 0))

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        while True:
            try:
                logits, features = zip(*map(self._part, pixels.split(self.batch_size)), strict=True)
            except torch.OutOfMemoryError:
                if self.batch_size == 1:
                    raise InputError(
                        f"{self.model.name} does not fit in the memory of {self.model.device}. "
                        f"Set {setting('device')} to cpu."
                    ) from None
                self.batch_size //= 2
            else:
                return torch.cat(logits), torch.cat(features)

    def _part(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        model = self.model
        logits, features = self.run(pixels.to(model.device, memory_format=model.memory_format))
        # A class token is a view, which would keep all the tokens in memory.
        return logits.cpu(), features.to("cpu", torch.float32, copy=True)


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
    return [*data.notices, *model_warnings(model, data, rows)]


def model_warnings(model: ImageModel, data: LabelledSet, rows: Sequence[Row]) -> list[Notice]:
    accuracy = sum(row.predicted == row.target for row in rows) / len(rows)
    chance = chance_warnings(accuracy, len(rows), len(model.labels))
    reordered = order_warnings(model, data, rows)
    return [*reordered, *chance, *shift_notices(rows), *seen_warnings(rows)]


def scores_of(shares: Sequence[PredictedRows]) -> tuple[Scores, tuple[str, ...]]:
    """The scores over every process's share, and the files that were skipped."""
    rows = [row for share in shares for row in share.rows]
    skipped = tuple(file for share in shares for file in share.skipped)
    if not rows:
        raise nothing_readable(skipped)
    targets, predicted = [row.target for row in rows], [row.predicted for row in rows]
    return score(targets, predicted, [row.loss for row in rows], shares[0].labels), skipped
