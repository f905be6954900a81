"""Commands on a whole set."""

from pathlib import Path
from typing import Annotated

import typer

import vitdemo
from vitdemo.cli import options as shared
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags
from vitdemo.cli.output import hold_to, report, show
from vitdemo.errors import InputError


def evaluate(
    data: shared.Data,
    split: shared.Split = None,
    limit: shared.Limit = None,
    beams: shared.Beams = 3,
    length_penalty: shared.LengthPenalty = 1.0,
    no_repeat: shared.NoRepeat = 0,
    fail_under: shared.FailUnder = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Score a classifier on labelled images, or a captioner on captioned ones."""
    from vitdemo.api.evaluate import Evaluation

    result = vitdemo.evaluate(
        model.name,
        data,
        split=split,
        limit=limit,
        beams=beams,
        length_penalty=length_penalty,
        no_repeat=no_repeat,
        seed=seed,
        **model.keywords,
    )
    show(result, as_json=as_json)
    if isinstance(result, Evaluation):
        hold_to(fail_under, result.accuracy)
    elif fail_under is not None:
        raise InputError("--fail-under is for a classifier's accuracy, and a captioner has none.")


def compare(
    first: Annotated[str, typer.Argument(metavar="FIRST", help="A model, as for --model.")],
    second: Annotated[str, typer.Argument(metavar="SECOND")],
    data: shared.Data,
    out: Annotated[
        Path | None, typer.Option(help="A page with curves and examples, or a CSV of differences.")
    ] = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    beams: shared.Beams = 3,
    length_penalty: shared.LengthPenalty = 1.0,
    no_repeat: shared.NoRepeat = 0,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Test whether one classifier or captioner is better than another, on the same images."""
    if model.names:
        raise InputError("compare takes its two models first, without --model.")
    result = vitdemo.compare(
        first,
        second,
        data,
        out=out,
        split=split,
        limit=limit,
        beams=beams,
        length_penalty=length_penalty,
        no_repeat=no_repeat,
        seed=seed,
        **model.keywords,
    )
    written = [f"Wrote {out}."] if out else []
    show(result, *written, as_json=as_json)


def audit(
    data: shared.Data,
    out: Annotated[
        Path, typer.Option(help="The HTML report. A CSV of every image goes beside it.")
    ],
    sample: Annotated[int, typer.Option(help="Images for blur, noise and JPEG.")] = 50,
    attack_sample: Annotated[int, typer.Option(help="Images for the PGD curve.")] = 20,
    target_accuracy: Annotated[
        float, typer.Option(help="Find the confidence above which it is this accurate.")
    ] = 0.95,
    fail_under: shared.FailUnder = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Write one report on a classifier: its mistakes, their maps, shortcuts and robustness."""
    from vitdemo.api.audit import table_beside

    result = vitdemo.audit(
        model.name,
        data,
        out=out,
        sample=sample,
        attack_sample=attack_sample,
        target_accuracy=target_accuracy,
        split=split,
        limit=limit,
        seed=seed,
        **model.keywords,
    )
    show(result, f"Wrote {out} and {table_beside(out, data)}.", as_json=as_json)
    hold_to(fail_under, result.accuracy)


def faithfulness(
    data: shared.Data,
    methods: Annotated[
        str | None, typer.Option(help='As in "rollout,legrad". [default: all the quick ones]')
    ] = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    model: ModelFlags = NO_FLAGS,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Score explanation methods by deletion and insertion, beside a random map."""
    from vitdemo.api.faithfulness import faithfulness
    from vitdemo.data.label_lists import split_labels

    names = split_labels((methods or "").lower())
    result = faithfulness(
        model.name, data, methods=names, split=split, limit=limit, seed=seed, **model.keywords
    )
    show(result, as_json=as_json)


def score_captions(
    predictions: Annotated[Path, typer.Argument(help="COCO results JSON, or a CSV.")],
    references: Annotated[Path, typer.Argument(help="COCO JSON, Flickr8k's lists, or a CSV.")],
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Score anyone's captions: BLEU-1 to 4, ROUGE-L and CIDEr-D."""
    from vitdemo.api.evaluate_captioner import score_caption_files

    report(*score_caption_files(predictions, references, seed), as_json=as_json)
