"""Training."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import vitdemo
from vitdemo.cli import options as shared
from vitdemo.cli.output import show

app = typer.Typer(help="Train a model on your own data.", rich_markup_mode=None)

NOT_SETTINGS = ("data", "out", "as_json")
CLASSIFIER = (
    "vit or cnn from scratch, or a pretrained model to fine-tune. "
    "[default: dinov2-s for a small set, else vit]"
)
CAPTIONER = (
    "An encoder, or a captioner of vitdemo to fine-tune. "
    "[default: resnet50; with few captions, a shipped captioner]"
)
TUNE = (
    "What fine-tuning changes. [default: head for a small set, or to keep what a model knew; "
    "else lora]"
)

Out = Annotated[Path, typer.Option(help="The folder for the checkpoint.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")]
Epochs = Annotated[int, typer.Option(help="At most 10,000.")]
BatchSize = Annotated[int, typer.Option(help="In images, over all processes together.")]
LearningRate = Annotated[
    float | None, typer.Option(help="[default: 1e-3; 1e-4 where pretrained weights change]")
]
Float32 = Annotated[bool, typer.Option("--float32", help="No mixed precision.")]
Rank = Annotated[int, typer.Option(help="For --tune lora.")]
DecoderShape = Annotated[int, typer.Option(help="For --decoder transformer.")]
Shape = Annotated[int, typer.Option(help="For --model vit.")]
Depth = Annotated[int, typer.Option(help="In Transformer blocks.")]


@app.command()
def classifier(
    context: typer.Context,
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="One labelled set, or several.")
    ],
    out: Out,
    model: Annotated[str, typer.Option(help=CLASSIFIER, show_default=False)] = "vit",
    resume: Resume = False,
    epochs: Epochs = 10,
    batch_size: BatchSize = 64,
    learning_rate: LearningRate = None,
    weight_decay: float = 0.05,
    optimizer: Literal["adamw", "muon"] = "adamw",
    float32: Float32 = False,
    size: Annotated[
        int | None,
        typer.Option(help="In pixels. [default: 32, or the pretrained size]"),
    ] = None,
    augment: Annotated[
        Literal["none", "photo", "quarter-turns", "overhead"],
        typer.Option(help="photo mirrors and shifts. The next two also turn the image."),
    ] = "photo",
    drop_patches: Annotated[
        float, typer.Option(help="Fine-tune a ViT without this share of patches.")
    ] = 0.0,
    mix: Annotated[float, typer.Option(help="Mix this share of the images with another.")] = 0.0,
    adversarial: Annotated[
        float, typer.Option(help="Train on attacked images, at this epsilon.")
    ] = 0.0,
    adversarial_steps: int = 2,
    tune: Annotated[
        Literal["head", "last", "lora", "all"], typer.Option(help=TUNE, show_default=False)
    ] = "lora",
    new_head: Annotated[
        bool, typer.Option("--new-head", help="Have only the classes of DATA, not all the model's.")
    ] = False,
    blocks: Annotated[int, typer.Option(help="For --tune last.")] = 2,
    rank: Rank = 8,
    patch: Shape = 4,
    width: Shape = 128,
    depth: Depth = 5,
    heads: Shape = 4,
    mlp_ratio: Shape = 2,
    dropout: Annotated[float, typer.Option(help="For --model vit.")] = 0.0,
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

    With few images, it fits a head on the features of dinov2-s. A model that already knows the
    classes keeps them all, and what it knew of them.
    """
    show(vitdemo.train(data, out, kind="classifier", **_given(context)), as_json=as_json)


@app.command()
def captioner(
    context: typer.Context,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A caption file, or its folder.")],
    out: Out,
    model: Annotated[str, typer.Option(help=CAPTIONER, show_default=False)] = "resnet50",
    decoder: Literal["transformer", "lstm"] = "transformer",
    resume: Resume = False,
    epochs: Epochs = 10,
    batch_size: BatchSize = 16,
    learning_rate: LearningRate = None,
    weight_decay: float = 0.05,
    optimizer: Literal["adamw", "muon"] = "adamw",
    float32: Float32 = False,
    tune: Annotated[
        Literal["frozen", "lora", "all"], typer.Option(help="What changes in the encoder.")
    ] = "frozen",
    rank: Rank = 8,
    min_count: Annotated[int, typer.Option(help="A rarer word becomes <unk>.")] = 5,
    dropout: float = 0.2,
    grid: Annotated[int, typer.Option(help="Features are pooled to this many a side.")] = 7,
    width: DecoderShape = 256,
    depth: Depth = 3,
    heads: DecoderShape = 4,
    limit: shared.Limit = None,
    device: shared.Device = None,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Train an LSTM or Transformer decoder on a pretrained encoder."""
    show(vitdemo.train(data, out, kind="captioner", **_given(context)), as_json=as_json)


def _given(context: typer.Context) -> dict[str, Any]:
    """Only the flags that were typed, since the defaults depend on the data and the model."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    typed = [name for name, source in sources.items() if source and source.name != "DEFAULT"]
    return {name: context.params[name] for name in typed if name not in NOT_SETTINGS}
