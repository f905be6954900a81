"""Training."""

import shlex
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vitdemo.cli import options as shared
from vitdemo.cli.output import report
from vitdemo.progress import say, with_progress_bar

if TYPE_CHECKING:
    from vitdemo.training.loop import Progress

app = typer.Typer(help="Train a model on your own data.", rich_markup_mode=None)

ANY_RECIPE = {"data", "out", "resume", "device", "seed", "as_json"}

Count = Annotated[int, typer.Option(min=1)]
Out = Annotated[Path, typer.Option(help="The folder for the checkpoint.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")]
BatchSize = Annotated[int, typer.Option(min=1, help="In images, over all processes together.")]
LearningRate = Annotated[
    float | None, typer.Option(min=0, help="[default: 1e-3; 1e-4 where pretrained weights change]")
]
WeightDecay = Annotated[float, typer.Option(min=0)]
Float32 = Annotated[bool, typer.Option("--float32", help="No mixed precision.")]
Rank = Annotated[int, typer.Option(min=1, help="For --tune lora.")]
DecoderShape = Annotated[int, typer.Option(min=1, max=2**16, help="For --decoder transformer.")]
Shape = Annotated[int, typer.Option(min=1, max=2**16, help="For --model vit.")]
Depth = Annotated[int, typer.Option(min=1, max=256, help="In Transformer blocks.")]


@app.command()
def classifier(
    context: typer.Context,
    data: Annotated[str, typer.Argument(metavar="DATA", help="Class folders.")],
    out: Out,
    model: Annotated[
        str, typer.Option(help="vit or cnn from scratch, or a pretrained model to fine-tune.")
    ] = "vit",
    resume: Resume = False,
    epochs: Count = 10,
    batch_size: BatchSize = 64,
    learning_rate: LearningRate = None,
    weight_decay: WeightDecay = 0.05,
    optimizer: Literal["adamw", "muon"] = "adamw",
    float32: Float32 = False,
    size: Annotated[
        int | None,
        typer.Option(min=4, max=2048, help="In pixels. [default: 32, or the pretrained size]"),
    ] = None,
    augment: Annotated[
        Literal["none", "photo", "quarter-turns", "overhead"],
        typer.Option(help="photo mirrors and shifts. The next two also turn the image."),
    ] = "photo",
    drop_patches: Annotated[
        float, typer.Option(min=0, max=0.9, help="Fine-tune a ViT without this share of patches.")
    ] = 0.0,
    mix: Annotated[
        float, typer.Option(min=0, max=1, help="Mix this share of the images with another.")
    ] = 0.0,
    adversarial: Annotated[
        float, typer.Option(min=0, max=255, help="Train on attacked images, at this epsilon.")
    ] = 0.0,
    adversarial_steps: Count = 2,
    tune: Annotated[
        Literal["head", "last", "lora", "all"], typer.Option(help="What fine-tuning changes.")
    ] = "lora",
    blocks: Annotated[int, typer.Option(min=1, help="For --tune last.")] = 2,
    rank: Rank = 8,
    patch: Shape = 4,
    width: Shape = 128,
    depth: Depth = 5,
    heads: Shape = 4,
    mlp_ratio: Shape = 2,
    dropout: Annotated[float, typer.Option(min=0, max=0.9, help="For --model vit.")] = 0.0,
    post_norm: Annotated[bool, typer.Option("--post-norm", help="Post-LN blocks.")] = False,
    positions: Annotated[bool, typer.Option(help="Learned position embeddings.")] = True,
    depthwise: Annotated[
        bool, typer.Option("--depthwise", help="A depth-wise convolution in each MLP.")
    ] = False,
    mlp_head: Annotated[bool, typer.Option("--mlp-head", help="A head for pre-training.")] = False,
    limit: shared.Limit = None,
    device: shared.Device = None,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Train a classifier from scratch, or fine-tune a pretrained one.

    With few images and no flags for the recipe, it fits a head on the features of dinov2-s.
    """
    given = {name for name in context.params if _is_given(context, name)} - ANY_RECIPE
    wants_head = given <= {"model", "tune"} and ("tune" not in given or tune == "head")
    if wants_head and (
        head := _head_job(
            data, out, model if "model" in given else None, device, seed, chosen="tune" in given
        )
    ):
        _follow(head, out, as_json=as_json)
        return

    from vitdemo.models.networks.vit import ViTConfig
    from vitdemo.training.classifier import FROM_SCRATCH, Recipe, train_classifier
    from vitdemo.training.loop import Schedule

    if learning_rate is None:
        learning_rate = 1e-4 if model not in FROM_SCRATCH and tune in ("last", "all") else 1e-3
    vit = ViTConfig()
    if model == "vit":
        shape = (size or vit.size, patch, width, depth, heads, mlp_ratio)
        vit = ViTConfig(*shape, dropout, post_norm, positions, depthwise, mlp_head)
    recipe = Recipe(
        model=model,
        size=size,
        vit=vit,
        tune=tune,
        blocks=blocks,
        rank=rank,
        augment=augment,
        drop_patches=drop_patches,
        mix=mix,
        adversarial=adversarial,
        adversarial_steps=adversarial_steps,
        limit=limit,
        schedule=Schedule(
            epochs, batch_size, learning_rate, weight_decay, optimizer, float32, seed
        ),
    )
    job = train_classifier(data, out, recipe, resume=resume, device=device, command=_command())
    _follow(job, out, as_json=as_json)


@app.command()
def captioner(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A caption file, or its folder.")],
    out: Out,
    encoder: Annotated[
        str, typer.Option("--model", help="The encoder: a timm model, DINOv2, CLIP or SigLIP.")
    ] = "resnet50",
    decoder: Literal["transformer", "lstm"] = "transformer",
    resume: Resume = False,
    epochs: Count = 10,
    batch_size: BatchSize = 16,
    learning_rate: LearningRate = None,
    weight_decay: WeightDecay = 0.05,
    optimizer: Literal["adamw", "muon"] = "adamw",
    float32: Float32 = False,
    tune: Annotated[
        Literal["frozen", "lora", "all"], typer.Option(help="What changes in the encoder.")
    ] = "frozen",
    rank: Rank = 8,
    min_count: Annotated[int, typer.Option(min=1, help="A rarer word becomes <unk>.")] = 5,
    dropout: Annotated[float, typer.Option(min=0, max=0.9)] = 0.2,
    grid: Annotated[int, typer.Option(min=1, help="Features are pooled to this many a side.")] = 7,
    width: DecoderShape = 256,
    depth: Depth = 3,
    heads: DecoderShape = 4,
    limit: shared.Limit = None,
    device: shared.Device = None,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Train an LSTM or Transformer decoder on a pretrained encoder."""
    from vitdemo.models.trained_captioner import DecoderConfig
    from vitdemo.training.captioner import Recipe, train_captioner
    from vitdemo.training.loop import Schedule

    if learning_rate is None:
        learning_rate = 1e-4 if tune == "all" else 1e-3
    schedule = Schedule(epochs, batch_size, learning_rate, weight_decay, optimizer, float32, seed)
    shape = DecoderConfig(decoder, dropout, grid, width, depth, heads)
    recipe = Recipe(encoder, shape, tune, rank, min_count, limit, schedule)
    job = train_captioner(data, out, recipe, resume=resume, device=device, command=_command())
    _follow(job, out, as_json=as_json, counts=False)


def _is_given(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _head_job(
    data: str, out: Path, trunk: str | None, device: str | None, seed: int, *, chosen: bool
) -> Iterator["Progress"] | None:
    """None where the usual recipe applies: from scratch, on a large set, or to resume a run."""
    from vitdemo.training.classifier import FROM_SCRATCH
    from vitdemo.training.head import TRUNK, is_small, train_head
    from vitdemo.training.run import STATE
    from vitdemo.training.store import checked_sets

    if trunk in FROM_SCRATCH or (out / STATE).exists():
        return None
    sets = checked_sets(data)
    if not (chosen or is_small(sets[0])):
        return None
    say(f"Fitting a head on the frozen features of {trunk or TRUNK}, to {len(sets[0]):,} images.")
    return train_head(sets, out, trunk or TRUNK, device=device, seed=seed, command=_command())


def _command() -> str:
    return shlex.join(["vitdemo", *sys.argv[1:]])


def _follow(job: Iterator["Progress"], out: Path, *, as_json: bool, counts: bool = True) -> None:
    """A captioner's accuracy is of words, and so `counts` no images."""
    from vitdemo.evaluation.metrics import interval

    for task, steps in groupby(_with_epoch_lines(job), lambda progress: progress.task):
        end = with_progress_bar(steps, task, lambda progress: progress.done)
    last, kind = end.history[-1], "cross-validated" if end.cross_validated else "validation"
    facts = {"model": str(out), **last, "val_count": end.scored}
    scores = f"loss {last['val_loss']:.3f} and accuracy {last['val_accuracy']:.1%}"
    scores += f" on {end.scored:,} images"
    if counts:
        low, high = interval(round(last["val_accuracy"] * end.scored), end.scored)
        facts |= {"val_low": low, "val_high": high, "cross_validated": end.cross_validated}
        scores += f" ({low:.1%} to {high:.1%})"
    report(facts, f"Wrote {out}: {kind} {scores}.", as_json=as_json)


def _with_epoch_lines(job: Iterator["Progress"]) -> Iterator["Progress"]:
    told = 0
    for progress in job:
        for metrics in progress.history[told:]:
            say(", ".join(f"{name} {value:.4g}" for name, value in metrics.items()))
        told = len(progress.history)
        yield progress
