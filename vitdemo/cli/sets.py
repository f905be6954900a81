"""Commands that score a model, or its maps, on a labelled set."""

from dataclasses import asdict
from typing import Annotated

import typer

from vitdemo.cli import options as shared
from vitdemo.cli.captions import evaluate_captioner
from vitdemo.cli.choice import ANY, ModelChoice
from vitdemo.cli.output import followed, report, say, table

PRINTED_CLASSES = 20


def evaluate(
    data: shared.Data,
    split: shared.Split = None,
    limit: shared.Limit = None,
    beams: shared.Beams = 3,
    length_penalty: shared.LengthPenalty = 1.0,
    no_repeat: shared.NoRepeat = 0,
    model: ModelChoice = ANY,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Score a classifier on labelled images, or a captioner on captioned ones."""
    from vitdemo.api.processes import Team
    from vitdemo.captioning.beam import Rules
    from vitdemo.data.captioned import holds_captions
    from vitdemo.data.labelled import open_set
    from vitdemo.evaluation.classifier import predict, scores_of
    from vitdemo.models.classes import chance_warnings, skip_warnings

    team = Team(model.device)
    model = model.on(team.device)
    if model.is_captioner() if model.name else holds_captions(data):
        rules = Rules(beams, length_penalty, no_repeat=no_repeat)
        return evaluate_captioner(data, split, limit, model, team, rules, seed, as_json=as_json)
    images = open_set(data, split).sample(limit, seed=seed)
    ref = model.ref("classifier", images)
    own = team.share_of(images)
    mine = followed(predict(ref, own), ref.name, lambda so: len(so.rows) / max(1, len(own)))
    scores, skipped = scores_of(team.gather(mine))
    warnings = skip_warnings(skipped)
    warnings += chance_warnings(scores.accuracy, scores.count, len(mine.labels))
    for warning in warnings:
        say(f"Warning: {warning}")

    lines = [
        f"{ref.name} on {scores.count:,} images of {images.root}",
        f"Accuracy {scores.accuracy:.1%} ({scores.low:.1%} to {scores.high:.1%}), "
        f"macro-F1 {scores.macro_f1:.3f}, loss {scores.loss:.3f}",
        "",
    ]
    if len(scores.per_class) > PRINTED_CLASSES:
        lines.append("Add --json for each class's figures and the confusion matrix.")
    else:
        names = [f"{place} {c.label}" for place, c in enumerate(scores.per_class)]
        rows = (
            (name, c.count, f"{c.precision:.3f}", f"{c.recall:.3f}", f"{c.f1:.3f}")
            for name, c in zip(names, scores.per_class, strict=True)
        )
        lines += [*table(("class", "images", "precision", "recall", "F1"), rows), ""]
        counts = ((name, *row) for name, row in zip(names, scores.confusion, strict=True))
        lines += table(("true \\ predicted", *map(str, range(len(names)))), counts)
    facts = {"model": ref.name, **asdict(scores), "skipped": len(skipped), "warnings": warnings}
    report(facts | {"skipped_files": skipped}, lines, as_json=as_json)


def faithfulness(
    data: shared.Data,
    methods: Annotated[
        str | None, typer.Option(help='As in "rollout,legrad". [default: all the quick ones]')
    ] = None,
    split: shared.Split = None,
    limit: shared.Limit = None,
    model: ModelChoice = ANY,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Score explanation methods by deletion and insertion, beside a random map."""
    from vitdemo.api.models import image_model
    from vitdemo.data.label_lists import split_labels
    from vitdemo.data.labelled import open_set
    from vitdemo.explanations import photo as explain
    from vitdemo.explanations.methods import METHODS, usable_methods
    from vitdemo.models.classes import skip_warnings

    images = open_set(data, split).sample(limit, seed=seed)
    ref = model.ref("classifier", images)
    if methods:
        names = [name for name in split_labels(methods.lower()) if name != "random"]
    else:
        names = [name for name in usable_methods(image_model(ref)) if METHODS[name].is_quick]
    job = explain.faithfulness(ref, images, names, seed=seed)
    result = followed(job, ref.name, lambda partial: partial.count / len(images))
    for warning in skip_warnings(result.skipped):
        say(f"Warning: {warning}")
    rows = (
        (name, f"{s.deletion_auc:.3f}", f"{s.insertion_auc:.3f}", f"{s.seconds:.2f}")
        for name, s in result.methods.items()
    )
    lines = [f"{ref.name} on {result.count} images. Low deletion and high insertion are good."]
    lines += table(("method", "deletion", "insertion", "seconds"), rows)
    facts = {"model": ref.name, **asdict(result), "skipped": len(result.skipped)}
    report(facts, lines, as_json=as_json)
