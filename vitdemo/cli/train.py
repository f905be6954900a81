"""Training."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vitdemo.cli import options as shared
from vitdemo.cli.output import followed, report, say

if TYPE_CHECKING:
    from vitdemo.train.loop import Progress

app = typer.Typer(help="Train a model on your own data.", rich_markup_mode=None)

Count = Annotated[int, typer.Option(min=1)]
Shape = Annotated[int, typer.Option(min=1, help="For --model vit.")]


@app.command()
def classifier(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Class folders.")],
    out: Annotated[Path, typer.Option(help="The folder for the checkpoint.")],
    model: Annotated[
        str, typer.Option(help="vit or cnn from scratch, or a pretrained model to fine-tune.")
    ] = "vit",
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    epochs: Count = 10,
    batch_size: Annotated[int, typer.Option(min=1, help="Over all processes together.")] = 64,
    learning_rate: Annotated[
        float | None, typer.Option(min=0, help="[default: 1e-3; 1e-4 for --tune last or all]")
    ] = None,
    weight_decay: Annotated[float, typer.Option(min=0)] = 0.05,
    optimizer: Literal["adamw", "muon"] = "adamw",
    float32: Annotated[bool, typer.Option("--float32", help="No mixed precision.")] = False,
    size: Annotated[
        int | None, typer.Option(min=4, help="In pixels. [default: 32, or the pretrained size]")
    ] = None,
    augment: Annotated[
        Literal["none", "photo", "quarter-turns", "overhead"],
        typer.Option(help="photo mirrors and shifts. The next two also turn the image."),
    ] = "photo",
    adversarial: Annotated[
        float, typer.Option(min=0, max=255, help="Train on attacked images, at this epsilon.")
    ] = 0.0,
    adversarial_steps: Count = 2,
    tune: Annotated[
        Literal["head", "last", "lora", "all"], typer.Option(help="What fine-tuning changes.")
    ] = "lora",
    blocks: Annotated[int, typer.Option(min=1, help="For --tune last.")] = 2,
    rank: Annotated[int, typer.Option(min=1, help="For --tune lora.")] = 8,
    patch: Shape = 4,
    width: Shape = 128,
    depth: Shape = 5,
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
    """Train a classifier from scratch, or fine-tune a pretrained one."""
    from vitdemo.models.vit import ViTConfig
    from vitdemo.train.classifier import FROM_SCRATCH, Recipe, train_classifier
    from vitdemo.train.loop import Schedule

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
        adversarial=adversarial,
        adversarial_steps=adversarial_steps,
        limit=limit,
        schedule=Schedule(
            epochs, batch_size, learning_rate, weight_decay, optimizer, float32, seed
        ),
    )
    command = shlex.join(["vitdemo", *sys.argv[1:]])
    job = train_classifier(data, out, recipe, resume=resume, device=device, command=command)
    last = followed(_with_epoch_lines(job), "training", lambda now: now.step / now.steps).history[
        -1
    ]
    lines = [f"Wrote {out}: validation accuracy {last['val_accuracy']:.1%}."]
    report({"model": str(out), **last}, lines, as_json=as_json)


def _with_epoch_lines(job: Iterator["Progress"]) -> Iterator["Progress"]:
    told = 0
    for progress in job:
        for metrics in progress.history[told:]:
            say(", ".join(f"{name} {value:.4g}" for name, value in metrics.items()))
        told = len(progress.history)
        yield progress
