"""Commands on single photos."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vitdemo.cli import options as shared
from vitdemo.cli.choice import ANY, ModelChoice
from vitdemo.cli.output import followed, report
from vitdemo.errors import InputError


def classify(
    images: shared.Images,
    model: ModelChoice = ANY,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Name the likeliest classes of each image."""
    from vitdemo.data.images import ImageFiles
    from vitdemo.models import predictions as photo

    opened = ImageFiles(images)
    ref = model.ref("classifier")
    results, lines = [], [f"Model: {ref.name}"]
    for path, top in zip(images, photo.classify(ref, opened), strict=True):
        results.append({"file": str(path), "top": [asdict(guess) for guess in top]})
        lines += [str(path), *(f"  {guess.probability:6.1%}  {guess.label}" for guess in top)]
    report({"model": ref.name, "images": results}, lines, as_json=as_json)


def explain(
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    method: Annotated[
        str | None,
        typer.Option(
            help="attention, rollout, grad-rollout, legrad, grad-cam, integrated-gradients, "
            "smoothgrad or occlusion. [default: legrad; grad-cam for a CNN]"
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="A class's name or number. [default: the predicted one]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write the map over the photo as a PNG.")] = None,
    model: ModelChoice = ANY,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Map where a model found its evidence."""
    from vitdemo.api import results as answers
    from vitdemo.api.models import image_model
    from vitdemo.data.images import open_image
    from vitdemo.evaluation import figures
    from vitdemo.explanations.methods import METHODS, default_method
    from vitdemo.explanations.photo import explain_photo

    photo = open_image(image)
    if out and out.exists() and (out.is_dir() or out.samefile(image)):
        raise InputError(f"--out {out} is a folder or the photo itself. Name a new PNG file.")
    ref = model.ref("classifier")
    method = method or default_method(image_model(ref))
    job = explain_photo(ref, photo, [method], target=target, seed=seed)
    result = followed(job, method, lambda partial: partial.maps[0].done)
    (drawn,) = result.maps
    assert drawn.values is not None
    rows, columns = drawn.values.shape
    of_class = f' for "{result.label}"' if METHODS[method].needs_class else ""
    title = f"{drawn.title}{of_class}, {ref.name}"
    row, column = divmod(int(drawn.values.argmax()), columns)
    lines = [title, f"Of {rows} x {columns} cells, the peak is row {row + 1}, column {column + 1}."]
    if drawn.completeness_error is not None:
        lines.append(f"Completeness error: {drawn.completeness_error:.1%}")
    if out:
        figures.save(figures.overlay(result.seen.frame, result.seen.box, drawn.values, title), out)
    lines.append(f"Wrote {out}." if out else "Add --out map.png to see it.")
    report({"model": ref.name} | answers.of_map(method, result), lines, as_json=as_json)


def caption(
    images: shared.Images,
    beams: shared.Beams = 3,
    length_penalty: shared.LengthPenalty = 1.0,
    no_repeat: shared.NoRepeat = 0,
    begin: Annotated[str, typer.Option(help="Force the first words.")] = "",
    max_tokens: Annotated[int, typer.Option(min=1, max=256)] = 30,
    model: ModelChoice = ANY,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Caption each image by beam search."""
    from vitdemo.api import results as answers
    from vitdemo.captioning import tree as captions
    from vitdemo.captioning.beam import Rules
    from vitdemo.data.images import ImageFiles

    opened = ImageFiles(images)
    ref = model.ref("captioner")
    rules = Rules(beams, length_penalty, max_tokens, no_repeat)
    job = captions.caption(ref, opened, rules, begin=begin)
    trees = followed(job, ref.name, lambda so: sum(bool(t.captions) for t in so) / len(images))
    results, lines = [], [f"Model: {ref.name}"]
    for path, tree in zip(images, trees, strict=True):
        results.append({"file": str(path)} | answers.of_tree(tree))
        lines.append(str(path))
        lines += [
            f"  {c.score:6.3f}  {c.text}{'' if c.finished else ' [unfinished]'}"
            for c in tree.captions
        ]
    report({"model": ref.name, "images": results}, lines, as_json=as_json)
