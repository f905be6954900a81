"""Commands on single photos."""

from pathlib import Path
from typing import Annotated

import typer

import vitdemo
from vitdemo.cli import options as shared
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags
from vitdemo.cli.output import show
from vitdemo.explanations.catalog import METHODS

METHOD = (
    f"One of {', '.join(METHODS)}. Repeat it, or use commas, for several in one figure. "
    "[default: the best that the model allows]"
)


def classify(
    images: shared.Images,
    out: shared.Table = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Name the likeliest classes of each image."""
    result = vitdemo.classify(model.name, images, out=out, seed=seed, **model.keywords)
    show(result, *_wrote(out), as_json=as_json)


def explain(
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    method: Annotated[list[str] | None, typer.Option(help=METHOD)] = None,
    target: Annotated[
        str | None, typer.Option(help="A class's name or number. [default: the predicted one]")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the map over the photo: .png, .svg, .pdf or .html.")
    ] = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Map where a model found its evidence."""
    result = vitdemo.explain(
        model.name, image, method, target, out=out, seed=seed, **model.keywords
    )
    show(result, f"Wrote {out}." if out else "Add --out map.png to see it.", as_json=as_json)


def caption(
    images: shared.Images,
    out: shared.Table = None,
    beams: shared.Beams = 3,
    length_penalty: shared.LengthPenalty = 1.0,
    no_repeat: shared.NoRepeat = 0,
    begin: Annotated[str, typer.Option(help="Force the first words.")] = "",
    max_tokens: Annotated[int, typer.Option(help="After the forced ones; at most 256.")] = 30,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Caption each image by beam search."""
    result = vitdemo.caption(
        model.name,
        images,
        beams=beams,
        length_penalty=length_penalty,
        max_tokens=max_tokens,
        no_repeat=no_repeat,
        begin=begin,
        out=out,
        seed=seed,
        **model.keywords,
    )
    show(result, *_wrote(out), as_json=as_json)


def _wrote(out: Path | None) -> list[str]:
    return [f"Wrote {out}."] if out else []
