"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from vitdemo.models.options import OPTIONS

Images = Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Files, folders or zips.")]
Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="Class folders, a zip, a list, or cifar10[-samples|-200]."),
]
Device = Annotated[str | None, typer.Option(help=OPTIONS["device"].help)]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Seeds sampling and noise.")]
Limit = Annotated[
    int | None,
    typer.Option(min=1, help="Use a seeded sample, in the same proportions."),
]
Split = Annotated[
    Literal["train", "val", "test"] | None,
    typer.Option(help="[default: test, else val, where DATA has splits]"),
]
Beams = Annotated[int, typer.Option(help="For a captioner; at most 32.")]
LengthPenalty = Annotated[float, typer.Option(help="Larger favours longer captions.")]
NoRepeat = Annotated[int, typer.Option(help="Block repeated runs of this many tokens.")]
FailUnder = Annotated[
    float | None, typer.Option(min=0, max=1, help="Exit with 1 if accuracy is under this share.")
]
Table = Annotated[
    Path | None, typer.Option(help="Write a row for each image: .csv, .json or .html.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
