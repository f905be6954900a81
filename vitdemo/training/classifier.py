"""Training a classifier, from scratch or from a pretrained model."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from vitdemo.attacks.for_training import attacked_for_training
from vitdemo.data.images import LEVELS
from vitdemo.data.labelled import LabelledSet
from vitdemo.evaluation.card import write_card
from vitdemo.evaluation.seen import record_of
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.files import checkpoint
from vitdemo.models.files.checkpoint import Checkpoint
from vitdemo.models.loading import load_base, loadable
from vitdemo.models.networks.cnn import CNN
from vitdemo.models.networks.vit import ViT, ViTConfig
from vitdemo.models.preprocess import Preprocess
from vitdemo.training import store
from vitdemo.training.augment import DRAWS, Augmentation, augment
from vitdemo.training.devices import accelerator_on, across_processes, check_fits
from vitdemo.training.loop import Progress, Rows, Schedule, fit
from vitdemo.training.mixing import Mixing
from vitdemo.training.run import Metrics, Run, settings_of
from vitdemo.training.tuning import Tuning, changed_weights, drop_patches, unfreeze, zero_head

FROM_SCRATCH = ("vit", "cnn")
LABEL_SMOOTHING = 0.05
WHOLE_IMAGES = 0.2  # the last part of a run neither drops patches nor mixes, as in use
NORM_SAMPLE = 256  # images on which the batch norms of our CNN are measured afresh
NOTHING_LEARNED = (
    "It does no better than always naming the commonest class. Try a lower --learning-rate, more "
    "--epochs, or a pretrained --model."
)


@dataclass(frozen=True)
class Recipe:
    model: str = "vit"  # one of FROM_SCRATCH, or a pretrained model to fine-tune
    size: int | None = None  # by default 32 px from scratch, else the pretrained model's own
    vit: ViTConfig = field(default_factory=ViTConfig)
    tune: Tuning = "lora"
    blocks: int = 2
    rank: int = 8
    augment: Augmentation = "photo"
    drop_patches: float = 0.0
    adversarial: float = 0.0  # epsilon of the attack on each training image
    adversarial_steps: int = 2
    limit: int | None = None
    schedule: Schedule = field(default_factory=Schedule)
    mix: float = 0.0  # the share of training images that are mixed with another


def train_classifier(
    data: str | Path,
    out: Path,
    recipe: Recipe,
    *,
    resume: bool = False,
    device: str | None = None,
    command: str = "",
) -> Iterator[Progress]:
    """Trains into the folder `out`. `command` is quoted in the model's card."""
    train, val = store.training_sets(data, recipe.limit, recipe.schedule.seed)
    names = [example.name for example in train.examples]
    run = Run(out, settings_of(asdict(recipe), names), recipe.model, resume=resume)
    accelerator = accelerator_on(device)
    torch.manual_seed(recipe.schedule.seed)
    model, config = _start(recipe, train.classes, run)
    earlier = model.trained_on
    if accelerator.device.type == "cuda" and accelerator.num_processes > 1:
        across_processes(model)
    model.to(accelerator.device)

    def publish(history: tuple[Metrics, ...]) -> None:
        network = model.network
        weights = changed_weights(network) if config.base else network.state_dict()
        finished = replace(config, history=history, trained_on=record_of(task.seen, earlier))
        checkpoint.write(out, finished, weights)
        write_card(out, finished, data=store.described(data, train, val), command=command)

    task = _Task(model, recipe, train, val)
    run.learns_from(task.digest)
    for progress in fit(task, recipe.schedule, run, accelerator, publish):
        yield progress
    commonest = task.targets[1].bincount().max().item() / len(val)
    if progress.history[-1]["val_accuracy"] <= commonest < 1:
        warnings.warn(NOTHING_LEARNED, stacklevel=2)


def _start(recipe: Recipe, labels: tuple[str, ...], run: Run) -> tuple[TimmClassifier, Checkpoint]:
    if recipe.model in FROM_SCRATCH:
        size = recipe.size or recipe.vit.size
        preprocess = Preprocess((size, size), (size, size), std=(0.25,) * 3)
        config = Checkpoint("cnn", labels, preprocess)
        if recipe.model == "vit":
            config = Checkpoint("vit", labels, preprocess, vit=replace(recipe.vit, size=size))
        check_fits(lambda: checkpoint.build(recipe.model, config, None))
        return checkpoint.build(recipe.model, config, None), config

    base = load_base(loadable(run.base))
    run.builds_on(base)
    size_2d = (recipe.size, recipe.size) if recipe.size else base.preprocess.size
    preprocess = replace(base.preprocess.resized_to(size_2d, 1.0), keep_aspect=False, share=None)
    config = Checkpoint(
        "fine-tuned", labels, preprocess, base=run.base, base_checksum=run.base_checksum
    )
    model = checkpoint.build(recipe.model, config, base)
    model.trained_on = base.trained_on
    if labels != base.labels:
        zero_head(model.network)
    unfreeze(model.network, recipe.tune, blocks=recipe.blocks, rank=recipe.rank)
    if recipe.tune == "all" and isinstance(model.network, CNN):  # nothing of the base is left
        config = Checkpoint("cnn", labels, preprocess)
    elif recipe.tune == "all" and isinstance(model.network, ViT):
        mlp_head = isinstance(model.network.head, nn.Sequential)
        vit = replace(model.network.config, mlp_head=mlp_head)
        config = Checkpoint("vit", labels, preprocess, vit=vit)
    return model, config


class _Head(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> Tensor:
        return self.network.forward_head(features)


class _Task:
    def __init__(
        self, model: TimmClassifier, recipe: Recipe, train: LabelledSet, val: LabelledSet
    ) -> None:
        self.recipe = recipe
        self.network, self.device = model.network, model.device
        self.train_size, self.val_size = len(train), len(val)
        self.module: nn.Module = model
        levels, digests = store.decode(train.examples + val.examples, model.preprocess)
        self.digest, self.seen = store.joined(digests), digests[: len(train)]
        self.inputs = levels.split((len(train), len(val)))
        index = {name: number for number, name in enumerate(train.classes)}
        self.targets = [torch.tensor([index[e.label] for e in d.examples]) for d in (train, val)]
        whole = recipe.model in FROM_SCRATCH or recipe.tune == "all"
        self.whole_cnn = whole and isinstance(model.network, CNN)
        head_only = recipe.model not in FROM_SCRATCH and recipe.tune == "head"
        self.frozen = head_only and not (recipe.adversarial or recipe.mix)
        if self.frozen:
            self.inputs = tuple(_features(model, levels) for levels in self.inputs)
            self.module = _Head(model.network)

    def begin_epoch(self, generator: torch.Generator, done: float) -> None:
        early = done < 1 - WHOLE_IMAGES
        if share := self.recipe.drop_patches:
            drop_patches(self.network, share if early else 0.0)
        self.draws = torch.rand(self.train_size, DRAWS, generator=generator)
        self.noise_seed = generator.initial_seed() * self.train_size
        self.mixing = None
        if self.recipe.mix and early:
            self.mixing = Mixing.draw(self.train_size, self.recipe.mix, generator)

    def losses(self, module: nn.Module, rows: Rows) -> Tensor:
        inputs, targets = self._augmented(rows)
        if self.mixing:
            others, other_targets = self._augmented(self.mixing.partners[rows])
            inputs, parts = self.mixing.apply(rows, inputs, others)
        if self.recipe.adversarial:
            self.module.eval()
            inputs = self._attacked(inputs, targets, rows + self.noise_seed)
        self._set_training()
        logits = module(inputs).float()
        loss = partial(F.cross_entropy, logits, reduction="none", label_smoothing=LABEL_SMOOTHING)
        return loss(targets).lerp(loss(other_targets), parts) if self.mixing else loss(targets)

    def end_epoch(self, rows: Rows) -> None:
        # Running statistics trail the weights, and after a short run they are far off.
        if self.whole_cnn:
            batches = rows[:NORM_SAMPLE].split(NORM_SAMPLE // 2)
            update_bn((self._batch(0, each)[0] for each in batches if len(each) > 1), self.module)

    def validate(self, rows: Rows) -> dict[str, Tensor]:
        inputs, targets = self._batch(1, rows)
        logits = self.module(inputs)
        scores = {
            "loss": F.cross_entropy(logits, targets, reduction="none"),
            "accuracy": (logits.argmax(1) == targets).float(),
        }
        if self.recipe.adversarial:
            attacked = self.module(self._attacked(inputs, targets, rows))
            scores["attacked_accuracy"] = (attacked.argmax(1) == targets).float()
        return scores

    def _batch(self, split: int, rows: Rows) -> tuple[Tensor, Tensor]:
        inputs = self.inputs[split][rows].to(self.device)
        return inputs if self.frozen else inputs / LEVELS, self.targets[split][rows].to(self.device)

    def _augmented(self, rows: Rows) -> tuple[Tensor, Tensor]:
        inputs, targets = self._batch(0, rows)
        kind = "none" if self.frozen else self.recipe.augment
        return augment(inputs, self.draws[rows], kind), targets

    def _set_training(self) -> None:
        """A frozen batch norm must keep its statistics, which the checkpoint does not store."""
        self.module.train()
        for layer in self.module.modules():
            is_norm = isinstance(layer, nn.modules.batchnorm._BatchNorm)
            if is_norm and not any(p.requires_grad for p in layer.parameters(recurse=False)):
                layer.eval()

    def _attacked(self, pixels: Tensor, targets: Tensor, seeds: Rows) -> Tensor:
        epsilon, steps = self.recipe.adversarial, self.recipe.adversarial_steps
        return attacked_for_training(
            self.module, pixels, targets, epsilon=epsilon, steps=steps, seeds=seeds
        )


@torch.no_grad()
def _features(model: TimmClassifier, levels: Tensor) -> Tensor:
    def trunk(batch: Tensor) -> Tensor:
        return model.network.forward_features(model.normalise(batch.to(model.device) / LEVELS))

    model.eval()
    features = store.on_disk((len(levels), *trunk(levels[:1]).shape[1:]), np.float32)
    for source, target in zip(levels.split(32), features.split(32), strict=True):
        target.copy_(trunk(source))
    return features
