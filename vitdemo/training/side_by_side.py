"""A short run of several small ViTs, which take each step together, on the same images."""

from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Int, UInt8
from torch import Tensor, nn

from vitdemo.data.images import LEVELS, digest_of, to_levels
from vitdemo.data.labelled import LabelledSet
from vitdemo.data.reader import Reader, skip_warnings
from vitdemo.evaluation.card import write_card
from vitdemo.evaluation.metrics import Share
from vitdemo.evaluation.seen import record_of
from vitdemo.models.familiarity import Features, logits_and_features
from vitdemo.models.files import checkpoint
from vitdemo.models.files.checkpoint import Checkpoint
from vitdemo.models.preprocess import Preprocess
from vitdemo.notices import Notice
from vitdemo.training.augment import DRAWS, augment
from vitdemo.training.designs import SMALL_VIT, Design
from vitdemo.training.devices import accelerator_on
from vitdemo.training.loop import Progress, Rows, Schedule, fit
from vitdemo.training.run import Metrics, Run
from vitdemo.training.sets import TrainingSet, classes_for
from vitdemo.training.summary import SetFeatures, summary_after_training

SCHEDULE = Schedule(epochs=6, batch_size=64, learning_rate=4e-3, optimizer="muon")
STEPS_PER_EPOCH = 40  # a smaller set is gone through several times in an epoch
MAX_VALIDATION, SUMMARISED = 400, 800  # images
SIZE = (SMALL_VIT.size, SMALL_VIT.size)
PREPROCESS = Preprocess(SIZE, SIZE, std=(0.25,) * 3)
# Position embeddings start this much smaller than usual. What a minute teaches them would otherwise
# be lost in their random start.
POSITION_SCALE = 0.2


@dataclass(frozen=True)
class Split:
    images: UInt8[Tensor, "images 3 h w"]
    targets: Int[Tensor, " images"]
    digests: list[str]


@dataclass(frozen=True)
class SmallSet:
    name: str
    labels: tuple[str, ...]
    train: Split
    val: Split
    notices: tuple[Notice, ...]


def read_sample(data: TrainingSet) -> Generator[float, None, SmallSet]:
    """As much of the set as a short run can use, in memory. It yields the share that is read."""
    classes = classes_for([data], None)
    split = data.with_validation(SCHEDULE.seed)
    assert split.val
    train = split.train.sample(STEPS_PER_EPOCH * SCHEDULE.batch_size, keep_classes=True)
    val = split.val.sample(MAX_VALIDATION)
    notices, total = list(data.notices), len(train) + len(val)

    def read(part: LabelledSet, before: int) -> Generator[float, None, Split]:
        reader, images, targets, digests = Reader(part), [], [], []
        for example, image in reader:
            images.append(to_levels(PREPROCESS.view(image)))
            targets.append(classes.outputs[example.label])
            digests.append(digest_of(image))
            yield (before + len(images)) / total
        notices.extend(skip_warnings(reader.skipped))
        return Split(torch.stack(images), torch.tensor(targets), digests)

    train_split = yield from read(train, 0)
    val_split = yield from read(val, len(train))
    return SmallSet(data.name, classes.labels, train_split, val_split, tuple(notices))


class Pupil:
    """One design in training: the loop's `Task`. Its folder holds its last finished epoch."""

    def __init__(self, design: Design, data: SmallSet, folder: Path) -> None:
        self.design, self.data, self.folder = design, data, folder
        self.train_size = STEPS_PER_EPOCH * SCHEDULE.batch_size
        self.val_size = len(data.val.targets)
        self.step_losses: list[float] = []
        self.history: tuple[Metrics, ...] = ()

        torch.manual_seed(SCHEDULE.seed)
        self.model = checkpoint.build(design.title, self._config(), None)
        self.module: nn.Module = self.model
        if design.config.positions:
            self.model.network.pos_embed.data *= POSITION_SCALE

    @property
    def accuracy(self) -> Share | None:
        if not self.history:
            return None
        right = round(self.history[-1]["val_accuracy"] * self.val_size)
        return Share.of([True] * right + [False] * (self.val_size - right))

    def steps(self, device: str | None) -> Generator[Progress, None, None]:
        accelerator = accelerator_on(device)
        self.model.to(accelerator.device)
        run = Run(self.folder, {}, "vit", resume=False)
        for progress in fit(self, SCHEDULE, run, accelerator, self._save):
            if progress.loss is not None:
                self.step_losses.append(progress.loss.item())
            yield progress

    def begin_epoch(self, generator: torch.Generator, done: float) -> None:
        self._draws = torch.rand(self.train_size, DRAWS, generator=generator)

    def losses(self, module: nn.Module, rows: Rows) -> Tensor:
        pixels, targets = self._batch(self.data.train, rows % len(self.data.train.targets))
        logits = module.train()(augment(pixels, self._draws[rows], "photo"))
        return F.cross_entropy(logits.float(), targets, reduction="none")

    def end_epoch(self, rows: Rows) -> None:
        pass

    def validate(self, rows: Rows) -> dict[str, Tensor]:
        pixels, targets = self._batch(self.data.val, rows)
        logits = self.module(pixels)
        return {
            "loss": F.cross_entropy(logits, targets, reduction="none"),
            "accuracy": (logits.argmax(1) == targets).float(),
        }

    def _batch(self, split: Split, rows: Rows) -> tuple[Tensor, Tensor]:
        device = self.model.device
        return split.images[rows].to(device) / LEVELS, split.targets[rows].to(device)

    def _config(self) -> Checkpoint:
        return Checkpoint(
            "vit",
            self.data.labels,
            PREPROCESS,
            vit=self.design.config,
            history=self.history,
            trained_on=record_of(self.data.train.digests),
            planned_epochs=SCHEDULE.epochs,
        )

    def _save(self, history: tuple[Metrics, ...]) -> None:
        self.history, summary = history, None
        if len(history) == SCHEDULE.epochs:
            train, val = self.data.train, self.data.val
            rows = torch.randperm(len(train.targets))[:SUMMARISED]
            held_out = self._features(val, torch.arange(self.val_size))
            features = SetFeatures(self._features(train, rows), train.targets[rows], held_out)
            summary = summary_after_training([features], len(self.data.labels), None, frozen=False)
            data = f"{len(train.targets):,} training images of `{self.data.name}`."
            write_card(self.folder, self._config(), data=data, command="", title=self.design.title)
        checkpoint.write(self.folder, self._config(), self.model.network.state_dict(), summary)

    @torch.no_grad()
    def _features(self, split: Split, rows: Rows) -> Features:
        batches = (self._batch(split, each)[0] for each in rows.split(SCHEDULE.batch_size))
        return torch.cat([logits_and_features(self.model, each)[1].cpu() for each in batches])


def train_together(pupils: list[Pupil], device: str | None) -> Generator[float, None, None]:
    """Yields the share that is done, whenever all have taken one more step."""
    with ExitStack() as stack:
        runs = [stack.enter_context(closing(pupil.steps(device))) for pupil in pupils]
        for progress, *_ in zip(*runs, strict=True):
            yield progress.done
