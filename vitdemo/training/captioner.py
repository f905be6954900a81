"""Training a captioner. An example is an image with all of its captions."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vitdemo.caller import setting
from vitdemo.captioning.beam import BeamSettings
from vitdemo.data.captioned import CaptionedSet
from vitdemo.data.images import LEVELS
from vitdemo.data.reader import skip_warnings
from vitdemo.data.words import words
from vitdemo.errors import InputError
from vitdemo.evaluation.captioner import caption_set
from vitdemo.evaluation.card import OWN_TERMS, write_card
from vitdemo.evaluation.seen import record_of
from vitdemo.models.encoder import Encoder
from vitdemo.models.files import checkpoint
from vitdemo.models.loading import load, loadable
from vitdemo.models.trained_captioner import (
    END,
    PAD,
    START,
    UNKNOWN,
    CaptionerCheckpoint,
    TrainedCaptioner,
)
from vitdemo.notices import About, Notice
from vitdemo.progress import finish
from vitdemo.training import store
from vitdemo.training.captioner_recipe import Recipe, Start, training_sets
from vitdemo.training.devices import accelerator_on, check_fits
from vitdemo.training.features import FeatureCache
from vitdemo.training.loop import Progress, Rows, fit
from vitdemo.training.run import STATE, Metrics, Run, settings_of
from vitdemo.training.tuning import add_lora, changed_weights
from vitdemo.training.vocabulary import describe, vocabulary_of, word_counts

LABEL_SMOOTHING = 0.1
TRIAL_IMAGES = 8
LONGEST = 60  # words of a caption that are trained on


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
    train, val = training_sets(data, recipe.limit, recipe.schedule.seed)
    names = [f"{example.path.name} {example.captions}" for example in train.examples]
    run = Run(out, settings_of(recipe.settings(), names), recipe.encoder, resume=resume)
    start = Start.at(recipe.start) if recipe.start else None
    counts = word_counts(train)
    vocabulary = vocabulary_of(counts, recipe.min_count, start.config.vocabulary if start else ())
    if (out / STATE).exists() and (out / checkpoint.CONFIG).exists():
        vocabulary = checkpoint.read_config(out, CaptionerCheckpoint).vocabulary
    left_out = tuple(dict.fromkeys(train.left_out + val.left_out))
    notices = (*recipe.notices, *skip_warnings(left_out), describe(vocabulary, counts))
    yield Progress("reading images", 0, notices=notices)

    accelerator = accelerator_on(device)
    check_fits(lambda: recipe.decoder.built(1, len(vocabulary)))
    base = load(loadable(run.base), device="cpu")
    run.builds_on(base)
    config = CaptionerCheckpoint(
        run.base, recipe.decoder, vocabulary, base_checksum=run.base_checksum
    )
    torch.manual_seed(recipe.schedule.seed)
    model = TrainedCaptioner(out.name, config, base)
    inherited: dict[str, Tensor] = {}
    if start:
        checkpoint.check_base(base, start.config.base_checksum, start.folder)
        inherited = _start_from(start, model, recipe)
    if recipe.tune != "frozen":
        _unfreeze(model.encoder, recipe)
    model.to(accelerator.device)

    task = _Task(model, train, val, frozen=recipe.tune == "frozen")
    yield Progress("reading images", 1, notices=train.notices)
    run.learns_from(store.joined(task.digests))
    if isinstance(task.inputs, FeatureCache):
        with accelerator.main_process_first():
            yield from (Progress("encoding images", done) for done in task.inputs.fill())

    earlier_images = start.config.trained_on if start else None
    trained_on = record_of(task.digests[: len(train)], earlier_images)
    config = replace(config, trained_on=trained_on, tuned_from=start.name if start else None)

    def publish(history: tuple[Metrics, ...]) -> None:
        finished = replace(config, history=history, planned_epochs=recipe.schedule.epochs)
        checkpoint.write(out, finished, inherited | changed_weights(model))
        write_card(
            out,
            finished,
            data=store.described(data, train, val),
            command=command,
            terms=f"{OWN_TERMS} {start.terms}" if start else OWN_TERMS,
        )

    for progress in fit(task, recipe.schedule, run, accelerator, publish):
        yield progress
    if accelerator.is_main_process:
        yield replace(progress, notices=_trial_notices(model.eval(), val))


def _trial_notices(model: TrainedCaptioner, val: CaptionedSet) -> tuple[Notice, ...]:
    """A falling loss does not show that a model can write, so it captions a few images."""
    rows = finish(caption_set(model, val.sample(TRIAL_IMAGES), BeamSettings())).rows
    broken = [row.text for row in rows if not row.finished or _stutters(row.text)]
    if 2 * len(broken) <= len(rows):
        return ()
    sentence = (
        f"It cannot write yet: {len(broken)} of {len(rows)} trial captions are empty, repeat a "
        f'word or never end, as in "{broken[0]:.40}". Train again with more {setting("epochs")}.'
    )
    return (Notice(About.DOUBT, sentence),)


def _stutters(caption: str) -> bool:
    return not caption or any(word == following for word, following in pairwise(caption.split()))


def _start_from(start: Start, model: TrainedCaptioner, recipe: Recipe) -> dict[str, Tensor]:
    """Gives the model a trained captioner's weights. A new word starts as its <unk> stood.

    It returns what that captioner had changed in a frozen encoder, which has to be stored again.
    """
    stored = checkpoint.read_weights(start.folder)
    of_encoder = {name: t for name, t in stored.items() if name.startswith("encoder.")}
    if of_encoder and recipe.tune == "lora":
        raise InputError(
            f"The encoder of {start.name} is tuned already, so {setting('tune')} has to be frozen "
            "or all."
        )
    grown = model.decoder
    channels = model.decoder.state_dict()["image.0.weight"].shape[1]
    model.decoder = start.config.decoder.built(channels, len(start.config.vocabulary))
    checkpoint.fill(model, start.folder, model.decoder.state_dict(prefix="decoder."))

    weights = model.decoder.state_dict()
    added = len(model.vocabulary) - len(start.config.vocabulary)
    for name in weights.keys() & {"words.weight", "head.weight", "head.bias"}:
        unknown = weights[name][UNKNOWN]
        new_rows = unknown.expand(added, *unknown.shape)
        if name == "head.bias":  # the new words share the probability that <unk> had
            new_rows = new_rows - math.log(max(added, 1))
        weights[name] = torch.cat([weights[name], new_rows])
    grown.load_state_dict(weights)
    model.decoder = grown
    return of_encoder if recipe.tune == "frozen" else {}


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
            self.digests = store.read_all(examples)
            self.inputs = FeatureCache(model, examples, self.digests)
        else:
            self.inputs, self.digests = store.decode(examples, model.encoder.preprocess)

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
