"""`train`."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import torch

from vitdemo.api.inputs import AnyData, any_splits
from vitdemo.api.record import data_name
from vitdemo.api.results import Result, about
from vitdemo.caller import setting
from vitdemo.errors import InputError, check_choice, check_range
from vitdemo.evaluation.metrics import interval
from vitdemo.models.loading import load
from vitdemo.notices import Notice, announce
from vitdemo.progress import say, with_progress_bar
from vitdemo.storage import claims
from vitdemo.training.scores import SetScore

if TYPE_CHECKING:  # training imports Accelerate, which bad input should not have to wait for
    from vitdemo.training.loop import Progress


class _ForBoth(TypedDict, total=False):
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    optimizer: str
    float32: bool
    tune: str
    rank: int
    width: int
    depth: int
    heads: int
    dropout: float
    limit: int
    seed: int


class _ForClassifier(_ForBoth, total=False):
    new_head: bool
    size: int
    augment: str
    drop_patches: float
    mix: float
    adversarial: float
    adversarial_steps: int
    blocks: int
    patch: int
    mlp_ratio: int
    post_norm: bool
    positions: bool
    depthwise: bool
    mlp_head: bool


class _ForCaptioner(_ForBoth, total=False):
    decoder: str
    min_count: int
    grid: int


class Settings(_ForClassifier, _ForCaptioner, total=False):
    """The flags of `vitdemo train`."""


KINDS: dict[str, Any] = {"classifier": _ForClassifier, "captioner": _ForCaptioner}
TUNING = {"classifier": ("head", "last", "lora", "all"), "captioner": ("frozen", "lora", "all")}
CHOICES = {
    "optimizer": ("adamw", "muon"),
    "augment": ("none", "photo", "quarter-turns", "overhead"),
    "decoder": ("transformer", "lstm"),
}
RANGES = {
    "epochs": (1, 10_000),
    "batch_size": (1, 65_536),
    "learning_rate": (0, math.inf),
    "weight_decay": (0, 100),
    "rank": (1, math.inf),
    "blocks": (1, math.inf),
    "size": (4, 2048),
    "patch": (1, 2048),
    "width": (1, 65_536),
    "depth": (1, 256),
    "heads": (1, 65_536),
    "mlp_ratio": (1, 64),
    "dropout": (0, 0.9),
    "drop_patches": (0, 0.9),
    "mix": (0, 1),
    "adversarial": (0, 255),
    "adversarial_steps": (1, 100),
    "min_count": (1, math.inf),
    "grid": (1, 64),
    "limit": (1, math.inf),
    "seed": (0, 2**31),
}


@dataclass(frozen=True)
class Training(Result):
    """`model` is the folder that was written. The scores are those of the last epoch."""

    epoch: int
    train_loss: float
    val_loss: float
    val_accuracy: float
    val_count: int
    val_low: float | None  # None for a captioner, whose accuracy is of words
    val_high: float | None
    cross_validated: bool
    seconds: float
    sets: tuple[SetScore, ...]
    history: tuple[dict[str, float], ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return self.history[-1] | super().to_dict()

    def __str__(self) -> str:
        kind = "cross-validated" if self.cross_validated else "validation"
        scores = f"loss {self.val_loss:.3f} and accuracy {self.val_accuracy:.1%}"
        scores += f" on {self.val_count:,} images"
        if self.val_low is not None:
            scores += f" ({self.val_low:.1%} to {self.val_high:.1%})"
        lines = [f"Wrote {self.model}: {kind} {scores}."]
        if len(self.sets) > 1 or any(each.before for each in self.sets):
            lines += map(str, self.sets)
        return "\n".join(lines)


@claims("out")
def train(
    data: AnyData | Sequence[AnyData],
    out: str | Path,
    *,
    kind: Literal["classifier", "captioner"] = "classifier",
    model: str | Path | None = None,
    resume: bool = False,
    device: str | None = None,
    **settings: Unpack[Settings],
) -> Training:
    """Trains a model into the folder `out`, from scratch or from `model`.

    A classifier may learn from a list of several sets, such as an old one and a new one.
    """
    given = _checked(kind, dict(settings))
    if not isinstance(model, str | Path | None):
        raise InputError(
            f"{setting('model')} takes a name or a folder, which the checkpoint can refer to."
        )
    name = str(model) if model else None
    folder = Path(out).expanduser()
    sources = _sources(data)
    command = _as_command(kind, sources, out, name, given)
    start = _classifier_job if kind == "classifier" else _captioner_job
    job = start(sources, folder, name, given, resume=resume, device=device, command=command)
    try:
        end, notices = _follow(job)
    except torch.OutOfMemoryError as error:
        raise InputError(f"The GPU ran out of memory. Lower {setting('batch_size')}.") from error

    last = end.history[-1]
    low = high = None
    if kind == "classifier":
        low, high = interval(round(last["val_accuracy"] * end.scored), end.scored)
    names = [data_name(source) for source in sources]
    record: dict[str, Any] = {
        "data": names if len(names) > 1 else names[0],
        "kind": kind,
        "base": name,
        "seed": 0,
    }
    return Training(
        epoch=int(last["epoch"]),
        train_loss=last["train_loss"],
        val_loss=last["val_loss"],
        val_accuracy=last["val_accuracy"],
        val_count=end.scored,
        val_low=low,
        val_high=high,
        cross_validated=end.cross_validated,
        seconds=last["seconds"],
        sets=end.sets,
        history=end.history,
        **about(load(folder, device="cpu"), *notices, **record | given),
    )


def _checked(kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that were given. None leaves one at its default."""
    check_choice("kind", kind, KINDS)
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"train() got an unexpected keyword argument {unknown.pop()!r}")
    given = {name: value for name, value in settings.items() if value is not None}
    choices = CHOICES | {"tune": TUNING[kind]}
    for name, value in given.items():
        wanted = KINDS[kind].__annotations__.get(name)
        if wanted is None:
            raise InputError(f"{setting(name)} does not apply to a {kind}.")
        if name in choices:
            check_choice(name, value, choices[name])
        if name in RANGES:
            if not isinstance(value, wanted | int):
                number = "a whole number" if wanted is int else "a number"
                raise InputError(f"{setting(name)} must be {number}, and not {value!r}.")
            check_range(name, value, *RANGES[name])
    return given


def _sources(data: Any) -> list[Any]:
    """A list of paths is several sets. Any other list is one set, in memory."""
    is_list = isinstance(data, list | tuple) and len(data) > 0
    if is_list and all(isinstance(each, str | Path) for each in data):
        return list(dict.fromkeys(data))
    return [data]


def _as_command(
    kind: str, sources: list[Any], out: str | Path, model: str | None, given: dict[str, Any]
) -> str:
    """For the model's card."""
    paths = [str(each) if isinstance(each, str | Path) else "DATA" for each in sources]
    words = ["vitdemo", "train", kind, *paths, "--out", str(out)]
    if model:
        words += ["--model", model]
    for name, value in given.items():
        flag = name.replace("_", "-")
        if not isinstance(value, bool):
            words += [f"--{flag}", str(value)]
        elif value:
            words.append(f"--{flag}")
        elif name == "positions":
            words.append("--no-positions")
    return shlex.join(words)


def _classifier_job(
    sources: list[Any],
    out: Path,
    model: str | None,
    given: dict[str, Any],
    *,
    resume: bool,
    device: str | None,
    command: str,
) -> Iterator["Progress"]:
    from vitdemo.training.classifier import train_classifier
    from vitdemo.training.head import train_head
    from vitdemo.training.loop import Progress
    from vitdemo.training.recipe import choose
    from vitdemo.training.sets import training_set

    sets = [training_set(*any_splits(source)) for source in sources]
    choice = choose(sets, out, model, **given)
    recipe, seed = choice.recipe, choice.recipe.schedule.seed
    if choice.in_one_step:
        job = train_head(
            [each.sample(recipe.limit, seed) for each in sets],
            out,
            recipe.model,
            new_head=recipe.new_head,
            device=device,
            seed=seed,
            command=command,
        )
    else:
        job = train_classifier(sets, out, recipe, resume=resume, device=device, command=command)
    first = next(job)  # what is refused is not announced first
    yield Progress(first.task, first.done, notices=(*choice.notices, *first.notices))
    yield from job


def _captioner_job(
    sources: list[Any],
    out: Path,
    model: str | None,
    given: dict[str, Any],
    *,
    resume: bool,
    device: str | None,
    command: str,
) -> Iterator["Progress"]:
    from vitdemo.training.captioner import train_captioner
    from vitdemo.training.captioner_recipe import recipe_for

    if len(sources) > 1 or not isinstance(sources[0], str | Path):
        raise InputError("A captioner is trained on one caption file, or on a folder with one.")
    recipe = recipe_for(sources[0], model, out, **given)
    return train_captioner(sources[0], out, recipe, resume=resume, device=device, command=command)


def _follow(job: Iterator["Progress"]) -> tuple["Progress", list[Notice]]:
    """Runs it behind progress bars, and prints each notice and each epoch as it comes."""
    notices: list[Notice] = []

    def printed() -> Iterator["Progress"]:
        epochs = 0
        for progress in job:
            for metrics in progress.history[epochs:]:
                say(", ".join(f"{name} {value:.4g}" for name, value in metrics.items()))
                epochs += 1
            announce(progress.notices, said=notices)
            notices.extend(progress.notices)
            yield progress

    for task, steps in groupby(printed(), lambda progress: progress.task):
        end = with_progress_bar(steps, task, lambda progress: progress.done)
    return end, notices
