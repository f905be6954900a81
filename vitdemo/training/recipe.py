"""How a classifier is trained, and the choice of that from what the user gave."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from vitdemo.caller import setting
from vitdemo.errors import InputError, some_of
from vitdemo.models.catalog import TRUNK
from vitdemo.models.loading import load_base
from vitdemo.models.networks.vit import ViTConfig
from vitdemo.notices import About, Notice
from vitdemo.training.augment import Augmentation
from vitdemo.training.loop import Schedule
from vitdemo.training.run import stored_settings
from vitdemo.training.sets import TrainingSet, classes_for
from vitdemo.training.tuning import Tuning

FROM_SCRATCH = ("vit", "cnn")
SCHEDULE = {each.name for each in fields(Schedule)}
SHAPE = {each.name for each in fields(ViTConfig)} - {"size"}  # of our ViT
FINE_TUNING = {"tune", "blocks", "rank", "drop_patches"}
NEED_THE_TRUNK = {"blocks", "rank", "drop_patches", "augment", "mix", "adversarial"}
WITHOUT_EPOCHS = {"tune", "new_head", "limit", "seed"}  # all that a head fitted in one step takes
SMALL_BATCH = 16  # so that an epoch of a small set is more than one step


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
    new_head: bool = False  # even if the base knows all the classes


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    in_one_step: bool  # only a head is fitted, to convergence, so there are no epochs
    notices: tuple[Notice, ...]


def choose(sets: Sequence[TrainingSet], out: Path, model: str | None, **given: Any) -> Choice:
    """`given` holds only the settings that the user set."""
    is_small = any(each.is_small for each in sets)
    defaults: dict[str, Any] = {}
    stored = stored_settings(out)
    if stored and "model" not in stored:
        raise InputError(f"{out} holds a captioner's run. Choose another {setting('out')}.")
    if stored:  # a run goes on as it began
        model = model or stored["model"]
        defaults = {"tune": stored["tune"], "batch_size": stored["batch_size"]}
    elif model is None:
        pretrained = bool(given.keys() & FINE_TUNING) or (is_small and not given.keys() & SHAPE)
        model = TRUNK if pretrained else "vit"
        if pretrained and not given.keys() & (NEED_THE_TRUNK | {"tune"}):
            defaults = {"tune": "head", "batch_size": SMALL_BATCH}
    elif model not in FROM_SCRATCH and not given.keys() & (NEED_THE_TRUNK | {"tune"}):
        is_plain = given.keys() <= WITHOUT_EPOCHS
        if (is_small and is_plain) or _can_keep_what_it_knew(sets, model, given):
            defaults = {"tune": "head", "batch_size": SMALL_BATCH}

    recipe = _recipe(model, defaults | given)
    head_only = model not in FROM_SCRATCH and recipe.tune == "head"
    in_one_step = head_only and not stored and given.keys() <= WITHOUT_EPOCHS
    notices = (_described(recipe, sets), *_on_unused(recipe, given))
    return Choice(recipe, in_one_step, notices)


def _can_keep_what_it_knew(sets: Sequence[TrainingSet], model: str, given: dict[str, Any]) -> bool:
    """Rehearsal protects a head. Nothing but the old images protects a trunk that is trained."""
    if given.get("new_head"):
        return False
    base = load_base(model)
    return base.feature_summary is not None and classes_for(sets, base).kept


def _recipe(model: str, settings: dict[str, Any]) -> Recipe:
    def among(names: set[str]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name in names}

    changes_pretrained = model not in FROM_SCRATCH and settings.get("tune") in ("last", "all")
    learning_rate = 1e-4 if changes_pretrained else 1e-3
    schedule = replace(Schedule(learning_rate=learning_rate), **among(SCHEDULE))
    vit = ViTConfig(**among(SHAPE | {"size"})) if model == "vit" else ViTConfig()
    return Recipe(model, vit=vit, schedule=schedule, **among(settings.keys() - SCHEDULE - SHAPE))


def _described(recipe: Recipe, sets: Sequence[TrainingSet]) -> Notice:
    if recipe.model in FROM_SCRATCH:
        what = f"Training a {'ViT' if recipe.model == 'vit' else 'CNN'} from scratch"
    else:
        what = {
            "head": f"Fitting a head on the frozen features of {recipe.model}",
            "last": f"Fine-tuning the last blocks of {recipe.model}",
            "lora": f"Fine-tuning {recipe.model} with LoRA",
            "all": f"Fine-tuning all of {recipe.model}",
        }[recipe.tune]
    if len(sets) > 1:
        return Notice(About.METHOD, f"{what}. Each set counts equally, whatever its size.")
    return Notice(About.METHOD, f"{what}.")


def _on_unused(recipe: Recipe, given: dict[str, Any]) -> list[Notice]:
    unused = set() if recipe.model == "vit" else set(SHAPE)
    if recipe.model in FROM_SCRATCH:
        unused |= {"tune", "blocks", "rank", "new_head"}
    names = [setting(name) for name in given if name in unused]
    sentence = f"These settings do not apply to {recipe.model}: {some_of(names, 10)}."
    return [Notice(About.LEFT_OUT, sentence)] if names else []
