"""Training a classifier by gradient descent, from scratch or from a pretrained model."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import nn

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.evaluation.card import write_card
from vitdemo.evaluation.seen import record_of
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.files import checkpoint
from vitdemo.models.files.checkpoint import Checkpoint
from vitdemo.models.loading import load_base, loadable
from vitdemo.models.networks.cnn import CNN
from vitdemo.models.networks.vit import ViT
from vitdemo.models.preprocess import Preprocess
from vitdemo.notices import Notice, warnings_among
from vitdemo.training import store
from vitdemo.training.classifier_task import ClassifierTask
from vitdemo.training.devices import accelerator_on, across_processes, check_batch_fits, check_fits
from vitdemo.training.loop import Progress, fit
from vitdemo.training.recipe import FROM_SCRATCH, Recipe
from vitdemo.training.rehearsal import Rehearsal
from vitdemo.training.run import Metrics, Run, format_of_run, settings_of
from vitdemo.training.scores import NOTHING_LEARNED, SetScore, forgetting_notices
from vitdemo.training.sets import Classes, TrainingSet, classes_for
from vitdemo.training.summary import summary_after_training
from vitdemo.training.tuning import changed_weights, unfreeze, zero_head

MOST_PATCHES = 4096


def train_classifier(
    sets: Sequence[TrainingSet],
    out: Path,
    recipe: Recipe,
    *,
    resume: bool = False,
    device: str | None = None,
    command: str = "",
) -> Iterator[Progress]:
    """Trains into the folder `out`. `command` is quoted in the model's card."""
    schedule = recipe.schedule
    is_format_1 = format_of_run(out) == 1  # it sampled in another way, and kept no base's classes
    sample = TrainingSet.sample_in_turn if is_format_1 else TrainingSet.sample
    if recipe.model in FROM_SCRATCH:
        classes = classes_for(sets, None)
    used = [sample(s.with_validation(schedule.seed), recipe.limit, schedule.seed) for s in sets]
    names = [example.name for each in used for example in each.train.examples]
    run = Run(out, settings_of(asdict(recipe), names), recipe.model, resume=resume)
    accelerator = accelerator_on(device)

    notices: list[Notice] = []
    torch.manual_seed(schedule.seed)
    base = rehearsal = None
    if recipe.model in FROM_SCRATCH:
        model, config = _from_scratch(recipe, classes.labels)
    else:
        base = load_base(loadable(run.base))
        run.builds_on(base)
        classes = classes_for(sets, base, new_head=recipe.new_head or is_format_1)
        notices += warnings_among(base.notices)
        lacks_classes = len(set(classes.outputs.values())) < len(classes.labels)
        if classes.kept and (recipe.tune == "head" or lacks_classes):
            rehearsal = Rehearsal.of(base)
        model, config = _from_base(recipe, base, classes, run)

    if accelerator.device.type == "cuda" and accelerator.num_processes > 1:
        across_processes(model)
    model.to(accelerator.device)
    check_batch_fits(model, min(schedule.batch_size, len(names)))
    task = ClassifierTask(model, recipe, used, classes, rehearsal)
    run.learns_from(task.digest)
    notices += [notice for each in sets for notice in each.notices]  # now that they were read
    yield Progress("training", 0, notices=(*notices, *classes.notices))

    was_right = task.right_by_set() if classes.kept else [None] * len(sets)
    inherited = base.feature_summary if base and classes.kept else None
    same_features = bool(base) and recipe.tune == "head" and recipe.size is None
    trained_on = record_of(task.seen, base.trained_on if base else None)
    config = replace(config, trained_on=trained_on, planned_epochs=schedule.epochs)
    data = " ".join(store.described(each.name, each.train, each.val_examples) for each in used)
    scores: list[SetScore] = []

    def publish(history: tuple[Metrics, ...]) -> None:
        summary = None
        if len(history) == schedule.epochs:
            set_names = (each.name for each in sets)
            scores[:] = map(SetScore.of, set_names, was_right, task.right_by_set())
            summary = summary_after_training(
                task.features_by_set(), len(classes.labels), inherited, frozen=same_features
            )
        weights = changed_weights(model.network) if config.base else model.network.state_dict()
        so_far = replace(config, history=history)
        checkpoint.write(out, so_far, weights, summary)
        write_card(out, so_far, data=data, command=command, notes=scores)

    for progress in fit(task, schedule, run, accelerator, publish):
        yield progress

    closing = []
    if base and classes.kept and scores:
        protected = same_features and inherited is not None
        closing = forgetting_notices(base.name, scores, protected=protected)
    if progress.history[-1]["val_accuracy"] <= task.commonest_class_share < 1:
        closing.append(NOTHING_LEARNED)
    yield replace(progress, notices=tuple(closing), sets=tuple(scores))


def _from_scratch(recipe: Recipe, labels: tuple[str, ...]) -> tuple[TimmClassifier, Checkpoint]:
    size = recipe.size or recipe.vit.size
    preprocess = Preprocess((size, size), (size, size), std=(0.25,) * 3)
    config = Checkpoint("cnn", labels, preprocess)
    if recipe.model == "vit":
        _check_patches((size // recipe.vit.patch) ** 2)
        config = Checkpoint("vit", labels, preprocess, vit=replace(recipe.vit, size=size))
    check_fits(lambda: checkpoint.build(recipe.model, config, None))
    return checkpoint.build(recipe.model, config, None), config


def _from_base(
    recipe: Recipe, base: TimmClassifier, classes: Classes, run: Run
) -> tuple[TimmClassifier, Checkpoint]:
    preprocess = base.preprocess.portable()
    if recipe.size or not classes.kept:
        size = (recipe.size, recipe.size) if recipe.size else preprocess.size
        preprocess = replace(preprocess.resized_to(size, 1.0), keep_aspect=False, share=None)
    labels = classes.labels
    config = Checkpoint(
        "fine-tuned", labels, preprocess, base=run.base, base_checksum=run.base_checksum
    )
    model = checkpoint.build(recipe.model, config, base)
    if model.layout:
        _check_patches(model.layout.patches)
    if labels != base.labels:
        zero_head(model.network)
    unfreeze(model.network, recipe.tune, blocks=recipe.blocks, rank=recipe.rank)

    # Where all of our own network is trained, nothing of the base is left to depend on.
    if recipe.tune == "all" and isinstance(model.network, CNN):
        config = Checkpoint("cnn", labels, preprocess)
    elif recipe.tune == "all" and isinstance(model.network, ViT):
        mlp_head = isinstance(model.network.head, nn.Sequential)
        vit = replace(model.network.config, mlp_head=mlp_head)
        config = Checkpoint("vit", labels, preprocess, vit=vit)
    return model, config


def _check_patches(count: int) -> None:
    if count > MOST_PATCHES:
        raise InputError(
            f"An image would have {count:,} patches, and the limit is {MOST_PATCHES:,}. "
            f"Lower {setting('size')}."
        )
