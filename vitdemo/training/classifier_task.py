"""What the loop needs to train a classifier: its images, its loss and its scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from vitdemo.attacks.for_training import attacked_for_training
from vitdemo.data.images import LEVELS
from vitdemo.data.labelled import Example
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import Logits
from vitdemo.models.familiarity import Features, logits_and_features
from vitdemo.models.networks.cnn import CNN
from vitdemo.training import store
from vitdemo.training.augment import DRAWS, augment
from vitdemo.training.loop import Rows
from vitdemo.training.mixing import Mixing
from vitdemo.training.recipe import FROM_SCRATCH, Recipe
from vitdemo.training.rehearsal import Rehearsal, last_layer_logits
from vitdemo.training.scores import Right
from vitdemo.training.sets import Classes, TrainingSet
from vitdemo.training.summary import SetFeatures
from vitdemo.training.tuning import drop_patches

LABEL_SMOOTHING = 0.05
WHOLE_IMAGES = 0.2  # the last part of a run neither drops patches nor mixes, as in use
NORM_SAMPLE = 256  # images on which the batch norms of our CNN are measured afresh
SUMMARISED = 100  # training images of each class in each set
BATCH = 32  # where no gradient is needed


class _Head(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor) -> Tensor:
        return self.network.forward_head(tokens)


class ClassifierTask:
    """The training images come first in each of its tensors, and then the validation images."""

    def __init__(
        self,
        model: TimmClassifier,
        recipe: Recipe,
        sets: Sequence[TrainingSet],
        classes: Classes,
        rehearsal: Rehearsal | None = None,
    ) -> None:
        self.model, self.recipe, self.rehearsal = model, recipe, rehearsal
        train = [(n, example) for n, each in enumerate(sets) for example in each.train.examples]
        val = [(n, example) for n, each in enumerate(sets) for example in each.val_examples]
        self.train_size, self.val_size = len(train), len(val)
        examples: list[Example] = [example for _, example in train + val]
        self.set_numbers = torch.tensor([number for number, _ in train + val])
        self.weights = store.equal_set_weights(self.set_numbers[: self.train_size])
        self.targets = torch.tensor([classes.outputs[example.label] for example in examples])
        self.inputs, digests = store.decode(examples, model.preprocess)
        self.digest, self.seen = store.joined(digests), digests[: self.train_size]

        pretrained = recipe.model not in FROM_SCRATCH
        self.whole_cnn = isinstance(model.network, CNN) and (recipe.tune == "all" or not pretrained)
        changes_pixels = bool(recipe.adversarial or recipe.mix)
        self.frozen = pretrained and recipe.tune == "head" and not changes_pixels
        self.module: nn.Module = model
        if self.frozen:  # so the trunk sees each image once
            self.inputs = _trunk_outputs(model, self.inputs)
            self.module = _Head(model.network)

    @property
    def commonest_class_share(self) -> float:
        return self.targets[self.train_size :].bincount().max().item() / self.val_size

    def begin_epoch(self, generator: torch.Generator, done: float) -> None:
        early = done < 1 - WHOLE_IMAGES
        if share := self.recipe.drop_patches:
            drop_patches(self.model.network, share if early else 0.0)
        self.draws = torch.rand(self.train_size, DRAWS, generator=generator)
        self.noise_seed = generator.initial_seed() * self.train_size
        self.mixing = None
        if self.recipe.mix and early:
            self.mixing = Mixing.draw(self.train_size, self.recipe.mix, generator)
        if self.rehearsal:
            self.rehearsed = [part.to(self.model.device) for part in self.rehearsal.draw(generator)]

    def losses(self, module: nn.Module, rows: Rows) -> Tensor:
        inputs, targets = self._augmented(rows)
        if self.mixing:
            partners, partner_targets = self._augmented(self.mixing.partners[rows])
            inputs, partner_shares = self.mixing.apply(rows, inputs, partners)
        if self.recipe.adversarial:
            self.module.eval()
            inputs = self._attacked(inputs, targets, rows + self.noise_seed)
        self._set_training()
        logits = module(inputs).float()
        losses = _smoothed_loss(logits, targets)
        if self.mixing:
            losses = losses.lerp(_smoothed_loss(logits, partner_targets), partner_shares)
        losses = losses * self.weights[rows].to(losses.device)
        if self.rehearsal:
            old_features, old_logits = self.rehearsed
            now = last_layer_logits(self.model.network, old_features).float()
            losses = losses + self.rehearsal.loss(now, old_logits)
        return losses

    def end_epoch(self, rows: Rows) -> None:
        # Running statistics trail the weights, and after a short run they are far off.
        if self.whole_cnn:
            batches = rows[:NORM_SAMPLE].split(NORM_SAMPLE // 2)
            update_bn((self._batch(each)[0] for each in batches if len(each) > 1), self.module)

    def validate(self, rows: Rows) -> dict[str, Tensor]:
        inputs, targets = self._batch(rows + self.train_size)
        logits = self.module(inputs)
        scores = {
            "loss": F.cross_entropy(logits, targets, reduction="none"),
            "accuracy": (logits.argmax(1) == targets).float(),
        }
        if self.recipe.adversarial:
            attacked = self.module(self._attacked(inputs, targets, rows))
            scores["attacked_accuracy"] = (attacked.argmax(1) == targets).float()
        return scores

    def right_by_set(self) -> list[Right]:
        """Which of each set's validation images the model now gets right."""
        return [
            self._logits_and_features(val)[0].argmax(1) == self.targets[val]
            for _, val in self._rows_by_set()
        ]

    def features_by_set(self) -> list[SetFeatures]:
        by_set = []
        for train, val in self._rows_by_set():
            shuffled = train[torch.randperm(len(train), generator=torch.Generator().manual_seed(0))]
            targets = self.targets[shuffled]
            sample = torch.cat(
                [shuffled[targets == each][:SUMMARISED] for each in targets.unique()]
            )
            _, learned = self._logits_and_features(sample)
            _, held_out = self._logits_and_features(val)
            by_set.append(SetFeatures(learned, self.targets[sample], held_out))
        return by_set

    def _rows_by_set(self) -> list[tuple[Rows, Rows]]:
        """Each set's training rows and validation rows."""
        by_set = [(self.set_numbers == n).nonzero()[:, 0] for n in self.set_numbers.unique()]
        return [(rows[rows < self.train_size], rows[rows >= self.train_size]) for rows in by_set]

    @torch.no_grad()
    def _logits_and_features(self, rows: Rows) -> tuple[Logits, Features]:
        self.model.eval()
        head = self.model.network.forward_head
        all_logits, all_features = [], []
        for batch in rows.split(BATCH):
            inputs, _ = self._batch(batch)
            if self.frozen:
                logits, features = head(inputs), head(inputs, pre_logits=True)
            else:
                logits, features = logits_and_features(self.model, inputs)
            all_logits.append(logits.cpu())
            all_features.append(features.to("cpu", copy=True))  # a view would keep all the tokens
        return torch.cat(all_logits), torch.cat(all_features)

    def _batch(self, rows: Rows) -> tuple[Tensor, Tensor]:
        inputs = self.inputs[rows].to(self.model.device)
        return inputs if self.frozen else inputs / LEVELS, self.targets[rows].to(self.model.device)

    def _augmented(self, rows: Rows) -> tuple[Tensor, Tensor]:
        inputs, targets = self._batch(rows)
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


def _smoothed_loss(logits: Logits, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits, targets, reduction="none", label_smoothing=LABEL_SMOOTHING)


@torch.no_grad()
def _trunk_outputs(model: TimmClassifier, levels: Tensor) -> Tensor:
    def trunk(batch: Tensor) -> Tensor:
        return model.network.forward_features(model.normalise(batch.to(model.device) / LEVELS))

    model.eval()
    outputs = store.on_disk((len(levels), *trunk(levels[:1]).shape[1:]), np.float32)
    for source, target in zip(levels.split(BATCH), outputs.split(BATCH), strict=True):
        target.copy_(trunk(source))
    return outputs
