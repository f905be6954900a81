"""The training loop. It knows nothing of images or classes: a `Task` brings those.

All randomness comes from the seed and the epoch, so a resumed run ends as an unbroken one does,
and several processes take the steps that one would.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import torch
from accelerate import Accelerator
from jaxtyping import Float, Int
from torch import Tensor, nn

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.hardware import mixed_precision, no_emulated_bfloat16
from vitdemo.notices import About, Notice
from vitdemo.training.run import Metrics, Run
from vitdemo.training.scores import SetScore

Rows = Int[Tensor, " rows"]
DIVERGED = 1e6  # a loss that no model which is learning has
WARM_UP = 0.05  # of all steps; the rate then falls to zero in a straight line
NO_MUON = Notice(About.METHOD, "Muon has no Transformer block or LSTM to train: using AdamW.")


@dataclass(frozen=True)
class Schedule:
    epochs: int = 10
    batch_size: int = 64  # over all processes together
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    optimizer: Literal["adamw", "muon"] = "adamw"
    float32: bool = False  # otherwise bfloat16, where the device has it
    seed: int = 0


@dataclass(frozen=True)
class Progress:
    task: str
    done: float
    history: tuple[Metrics, ...] = ()
    scored: int = 0  # the examples behind a validation score
    cross_validated: bool = False
    notices: tuple[Notice, ...] = ()  # each is told once, so whoever follows a run collects them
    loss: Tensor | None = None  # of the step just taken. Reading it waits for the device
    module: nn.Module | None = None  # as it is now
    sets: tuple[SetScore, ...] = ()  # at the end of a classifier's training


class Task(Protocol):
    module: nn.Module  # its trainable parameters are what the loop trains
    train_size: int
    val_size: int

    def begin_epoch(self, generator: torch.Generator, done: float) -> None:
        """Draws the epoch's augmentation, for all examples at once. `done` is of the run."""

    def losses(self, module: nn.Module, rows: Rows) -> Float[Tensor, " rows"]:
        """The loss of these training examples, through the module as the loop wrapped it."""

    def end_epoch(self, rows: Rows) -> None:
        """Readies the module to be scored and saved. `rows` is the epoch's random order."""

    def validate(self, rows: Rows) -> dict[str, Float[Tensor, " rows"]]:
        """Named scores of these validation examples."""


def fit(
    task: Task,
    schedule: Schedule,
    run: Run,
    accelerator: Accelerator,
    publish: Callable[[tuple[Metrics, ...]], None],
) -> Iterator[Progress]:
    """Trains, and after each epoch saves the run and has `publish` write the checkpoint."""
    batch_size = min(schedule.batch_size, task.train_size)
    if batch_size < accelerator.num_processes:
        raise InputError(
            f"A batch of {batch_size} cannot feed every process. Raise the batch size."
        )
    optimizers = _optimizers(task.module, schedule)
    notices = (NO_MUON,) if schedule.optimizer == "muon" and len(optimizers) == 1 else ()
    module, *optimizers = accelerator.prepare(task.module, *optimizers)
    history = run.restore(task.module, optimizers)
    per_epoch = task.train_size // batch_size
    steps = per_epoch * schedule.epochs
    if history and accelerator.is_main_process:
        publish(history)  # a kill may have come between saving the state and this
    done = len(history) / schedule.epochs
    yield Progress("training", done, history, task.val_size, notices=notices)

    for epoch in range(len(history), schedule.epochs):
        started, cpu_started = time.perf_counter(), time.process_time()
        generator = torch.Generator().manual_seed(schedule.seed * 100_003 + epoch)
        torch.manual_seed(generator.initial_seed() * 1009 + accelerator.process_index)  # dropout
        order = torch.randperm(task.train_size, generator=generator)
        task.begin_epoch(generator, epoch / schedule.epochs)
        total = torch.zeros((), device=accelerator.device)
        for index, batch in enumerate(order.split(batch_size)[:per_epoch]):
            step = epoch * per_epoch + index
            with nullcontext() if schedule.float32 else mixed_precision(accelerator.device):
                loss = task.losses(module, _own(batch, accelerator)).sum() / batch_size
            # Gradients are averaged over the processes, and here they should add up.
            accelerator.backward(loss * accelerator.num_processes)
            accelerator.clip_grad_norm_(module.parameters(), 1.0)
            with no_emulated_bfloat16(accelerator.device):  # in which Muon is 7 times slower
                _update(optimizers, schedule.learning_rate * _rate(step, steps))
            total += loss.detach()
            done = (step + 1) / steps
            yield Progress("training", done, history, loss=loss.detach(), module=task.module)

        train_loss = accelerator.reduce(total, "sum").item() / per_epoch
        task.end_epoch(order)
        metrics = {"epoch": epoch + 1, "train_loss": train_loss}
        metrics |= _validate(task, batch_size, accelerator)
        if not all(math.isfinite(value) and value < DIVERGED for value in metrics.values()):
            kept = f"{run.folder} keeps epoch {epoch}" if epoch else "Nothing was written"
            raise InputError(
                f"Training diverged in epoch {epoch + 1}. {kept}. Lower {setting('learning_rate')}."
            )
        metrics["seconds"] = round(time.perf_counter() - started, 1)
        metrics["cpu_seconds"] = round(time.process_time() - cpu_started, 1)
        history = (*history, metrics)
        if accelerator.is_main_process:
            run.save(task.module, optimizers, history)
            publish(history)
        yield Progress("training", (epoch + 1) / schedule.epochs, history, task.val_size)
    if accelerator.is_main_process:
        run.finish()
    accelerator.wait_for_everyone()  # so that every process can open the checkpoint


def _own(rows: Rows, accelerator: Accelerator) -> Rows:
    return rows[accelerator.process_index :: accelerator.num_processes]


def _rate(step: int, steps: int) -> float:
    rising = math.ceil(WARM_UP * steps)
    return min((step + 1) / rising, (steps - step) / max(steps - rising, 1))


def _update(optimizers: list[Any], learning_rate: float) -> None:
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = learning_rate
        optimizer.step()
        optimizer.zero_grad()


def _optimizers(module: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Muon, where asked for, takes the matrices of blocks and of an LSTM. AdamW takes the rest."""
    hidden, decayed, plain = [], [], []
    for name, parameter in module.named_parameters():
        if not parameter.requires_grad:
            continue
        is_hidden = parameter.ndim == 2 and ("blocks." in name or "lstm." in name)
        if schedule.optimizer == "muon" and is_hidden:
            hidden.append(parameter)
        elif parameter.ndim in (2, 4):
            decayed.append(parameter)
        else:  # biases, norms, the CLS token and the position embeddings
            plain.append(parameter)
    groups: list[dict[str, Any]] = [{"params": decayed}, {"params": plain, "weight_decay": 0.0}]
    decay = schedule.weight_decay
    adamw = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=decay, fused=True)
    if not hidden:
        return [adamw]
    return [adamw, torch.optim.Muon(hidden, weight_decay=decay, adjust_lr_fn="match_rms_adamw")]


@torch.no_grad()
def _validate(task: Task, batch_size: int, accelerator: Accelerator) -> Metrics:
    task.module.eval()
    # A process without examples of its own still has to learn the scores' names, from example 0.
    sums = {name: 0 * scores.sum() for name, scores in task.validate(torch.tensor([0])).items()}
    own = _own(torch.arange(task.val_size), accelerator)
    for start in range(0, len(own), batch_size):
        for name, scores in task.validate(own[start : start + batch_size]).items():
            sums[name] += scores.sum()
    return {
        f"val_{name}": accelerator.reduce(total, "sum").item() / task.val_size
        for name, total in sums.items()
    }
