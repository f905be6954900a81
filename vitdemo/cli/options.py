"""The arguments and options that commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from vitdemo.jobs.shelf import ModelRef
    from vitdemo.models.catalog import Kind

Images = Annotated[list[Path], typer.Argument(metavar="IMAGE...")]
Data = Annotated[
    str, typer.Argument(metavar="DATA", help="Class folders, cifar10-samples or cifar10.")
]
Model = Annotated[str | None, typer.Option(help="A catalog name, timm name, Hub id or folder.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or mps. [default: a GPU if any]")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Seeds sampling and noise.")]
Limit = Annotated[
    int | None, typer.Option(min=1, help="Use a seeded sample, spread over the classes.")
]
Split = Annotated[
    Literal["train", "val", "test"] | None,
    typer.Option(help="[default: test, else val, where DATA has splits]"),
]
Labels = Annotated[str | None, typer.Option(help='For a zero-shot model: "cat,dog".')]
Templates = Annotated[
    list[str] | None,
    typer.Option(
        "--template", help='A zero-shot prompt; may be repeated. [default: "a photo of a {}."]'
    ),
]
Beams = Annotated[int, typer.Option(min=1, max=32, help="For a captioner.")]
LengthPenalty = Annotated[
    float, typer.Option(min=-5, max=5, help="Larger favours longer captions.")
]
NoRepeat = Annotated[int, typer.Option(min=0, help="Block repeated runs of this many tokens.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def chosen_model(
    name: str | None,
    kind: "Kind",
    device: str | None,
    labels: str | None = None,
    templates: list[str] | None = None,
) -> "ModelRef":
    from dataclasses import replace

    from vitdemo.cli.output import say
    from vitdemo.jobs.shelf import choose
    from vitdemo.models.labels import split_labels

    ref = choose(name, kind if labels is None else "zero-shot", device)
    if ref.notice:
        say(ref.notice)
    ref = replace(ref, templates=tuple(templates or ref.templates))
    return ref if labels is None else ref.labelled(split_labels(labels))
