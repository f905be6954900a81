"""Training a captioner. An example is an image with all of its captions."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vitdemo.data.captioned import CaptionedSet, caption_splits
from vitdemo.data.images import LEVELS
from vitdemo.data.words import words
from vitdemo.errors import InputError, some_of
from vitdemo.evaluation.card import write_card
from vitdemo.models.encoder import Encoder
from vitdemo.models.files import checkpoint
from vitdemo.models.loading import load, loadable
from vitdemo.models.trained_captioner import (
    END,
    PAD,
    START,
    UNKNOWN,
    CaptionerCheckpoint,
    DecoderConfig,
    TrainedCaptioner,
    vocabulary_of,
)
from vitdemo.training import store
from vitdemo.training.devices import accelerator_on, check_fits
from vitdemo.training.features import FeatureCache
from vitdemo.training.loop import Progress, Rows, Schedule, fit
from vitdemo.training.run import Metrics, Run, settings_of
from vitdemo.training.tuning import add_lora, changed_weights

LABEL_SMOOTHING = 0.1
LONGEST = 60  # words of a caption that are trained on


@dataclass(frozen=True)
class Recipe:
    encoder: str = "resnet50"
    decoder: DecoderConfig = field(default_factory=DecoderConfig)
    tune: Literal["frozen", "lora", "all"] = "frozen"
    rank: int = 8
    min_count: int = 5  # a rarer word becomes <unk>
    limit: int | None = None
    schedule: Schedule = field(default_factory=Schedule)


def train_captioner(
    data: str | Path,
    out: Path,
    recipe: Recipe,
    *,
    resume: bool = False,
    device: str | None = None,
    command: str = "",
) -> Iterator[Progress]:
    """Trains into the folder `out`. `command` is quoted in the model's card."""
    train, val = _training_sets(data, recipe.limit, recipe.schedule.seed)
    names = [f"{example.path.name} {example.captions}" for example in train.examples]
    run = Run(out, settings_of(asdict(recipe), names), recipe.encoder, resume=resume)
    captions = (caption for example in train.examples for caption in example.captions)
    vocabulary = vocabulary_of(captions, recipe.min_count)
    accelerator = accelerator_on(device)
    check_fits(lambda: recipe.decoder.built(1, len(vocabulary)))
    base = load(loadable(run.base), device="cpu")
    run.builds_on(base)
    config = CaptionerCheckpoint(
        run.base, recipe.decoder, vocabulary, base_checksum=run.base_checksum
    )
    torch.manual_seed(recipe.schedule.seed)
    model = TrainedCaptioner(out.name, config, base)
    if recipe.tune != "frozen":
        _unfreeze(model.encoder, recipe)
    model.to(accelerator.device)

    task = _Task(model, train, val, frozen=recipe.tune == "frozen")
    run.learns_from(task.digest)
    if isinstance(task.inputs, FeatureCache):
        with accelerator.main_process_first():
            yield from (Progress("encoding images", done) for done in task.inputs.fill())

    def publish(history: tuple[Metrics, ...]) -> None:
        finished = replace(config, history=history)
        checkpoint.write(out, finished, changed_weights(model))
        write_card(out, finished, data=store.described(data, train, val), command=command)

    yield from fit(task, recipe.schedule, run, accelerator, publish)


def _training_sets(source: str | Path, limit: int | None, seed: int) -> list[CaptionedSet]:
    """Without a val split, some images are held out with all of their captions."""
    splits = caption_splits(source)
    train, val = splits.get("train") or splits.get(None), splits.get("val")
    if train is None:
        raise InputError(f"{source} has no train split. Name a caption file to train on that.")
    if missing := train.missing + (val.missing if val else ()):
        warnings.warn(f"Left out: {some_of(missing)}.", stacklevel=2)
    if val is None:
        if len(train) < 2:
            raise InputError(f"{source} has one image. Training needs two, to hold one out.")
        count = min(round(store.HELD_OUT_SHARE * len(train)), store.MAX_HELD_OUT)
        val = train.sample(max(1, count), seed=seed)
        held = set(val.examples)
        train = train.only(example for example in train.examples if example not in held)
    return [train.sample(limit, seed=seed), val.sample(limit, seed=seed)]


def _unfreeze(encoder: Encoder, recipe: Recipe) -> None:
    if recipe.tune == "lora":
        add_lora(encoder.network, recipe.rank, skip=set())
    chosen = [p for n, p in encoder.named_parameters() if recipe.tune == "all" or ".lora_" in n]
    encoder.requires_grad_(False)
    for parameter in chosen:
        parameter.requires_grad_()
    # The base's own head takes no part, and several processes would wait for its gradient.
    trial = encoder.eval()(torch.zeros(1, 3, *encoder.preprocess.size)).sum()
    gradients = torch.autograd.grad(trial, chosen, allow_unused=True)
    for parameter, gradient in zip(chosen, gradients, strict=True):
        parameter.requires_grad_(gradient is not None)


class _Task:
    def __init__(
        self, model: TrainedCaptioner, train: CaptionedSet, val: CaptionedSet, *, frozen: bool
    ) -> None:
        self.model = model
        self.module: nn.Module = model
        self.train_size, self.val_size = len(train), len(val)
        examples = train.examples + val.examples
        self.tokens = [list(map(self._numbered, example.captions)) for example in examples]
        self.inputs: FeatureCache | Tensor
        if frozen:
            digests = store.read_all(examples)
            self.inputs = FeatureCache(model, [example.path for example in examples])
        else:
            self.inputs, digests = store.decode(examples, model.encoder.preprocess)
        self.digest = store.joined(digests)

    def _numbered(self, caption: str) -> Tensor:
        numbers = [self.model.numbers.get(word, UNKNOWN) for word in words(caption)]
        return torch.tensor([START, *numbers, END][: LONGEST + 2])

    def begin_epoch(self, generator: torch.Generator, done: float) -> None:
        self.model.train()
        self.model.encoder.eval()  # its batch norms keep their statistics

    def end_epoch(self, rows: Rows) -> None:
        """There is nothing to ready."""

    def losses(self, module: nn.Module, rows: Rows) -> Tensor:
        return self._scores(module, rows, LABEL_SMOOTHING)["loss"]

    def validate(self, rows: Rows) -> dict[str, Tensor]:
        return self._scores(self.model, rows + self.train_size, 0.0)

    def _scores(self, module: nn.Module, rows: Rows, smoothing: float) -> dict[str, Tensor]:
        """For each image, the mean over its captions' words, given the true words before them."""
        device, listed = self.model.device, rows.tolist()
        inputs = self.inputs[listed].to(device)
        pairs = [(n, caption) for n, row in enumerate(listed) for caption in self.tokens[row]]
        pairs.sort(key=lambda pair: len(pair[1]))
        owners = torch.tensor([n for n, _ in pairs], device=device)
        captions = [caption for _, caption in pairs]
        tokens = pad_sequence(captions, batch_first=True, padding_value=PAD).to(device)
        inputs = inputs if inputs.is_floating_point() else inputs / LEVELS
        logits = module(inputs, owners, tokens).float()

        real = tokens[:, 1:] != PAD
        targets, image = tokens[:, 1:][real], owners[:, None].expand_as(real)[real]
        scores = {
            "loss": F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing),
            "accuracy": (logits.argmax(1) == targets).float(),
        }
        zeros = torch.zeros(len(rows), device=device)
        return {name: zeros.index_add(0, image, s) / image.bincount() for name, s in scores.items()}
