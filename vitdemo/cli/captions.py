"""Scoring captions."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vitdemo.cli import options as shared
from vitdemo.cli.choice import ModelChoice
from vitdemo.cli.output import followed, report, say, table

if TYPE_CHECKING:
    from vitdemo.api.processes import Team
    from vitdemo.captioning.beam import Rules
    from vitdemo.captioning.metrics import CaptionScores


def score_captions(
    predictions: Annotated[Path, typer.Argument(help="COCO results JSON, or a CSV.")],
    references: Annotated[Path, typer.Argument(help="COCO JSON, Flickr8k's lists, or a CSV.")],
    as_json: shared.Json = False,
) -> None:
    """Score anyone's captions: BLEU-1 to 4, ROUGE-L and CIDEr-D."""
    from vitdemo.evaluation.captioner import score_files

    scores = score_files(predictions, references)
    warnings = _warned(scores, [])
    lines = [f"{scores.count:,} images", *_table(scores)]
    report(asdict(scores) | {"warnings": warnings}, lines, as_json=as_json)


def evaluate_captioner(
    data: str,
    split: str | None,
    limit: int | None,
    model: ModelChoice,
    team: "Team",
    rules: "Rules",
    seed: int,
    *,
    as_json: bool,
) -> None:
    from vitdemo.data.captioned import open_captions
    from vitdemo.evaluation.captioner import caption_set, scores_of
    from vitdemo.models.classes import skip_warnings

    images = open_captions(data, split).sample(limit, seed=seed)
    ref = model.ref("captioner")
    own = team.share_of(images)
    mine = followed(
        caption_set(ref, own, rules), ref.name, lambda so: len(so.rows) / max(1, len(own))
    )
    scores, skipped = scores_of(team.gather(mine))
    warnings = _warned(scores, skip_warnings(skipped))
    facts = {"model": ref.name, **asdict(scores), "skipped": len(skipped), "warnings": warnings}
    lines = [f"{ref.name} on {scores.count:,} images, beam width {rules.width}", *_table(scores)]
    report(facts | {"skipped_files": skipped}, lines, as_json=as_json)


def _warned(scores: "CaptionScores", warnings: list[str]) -> list[str]:
    if scores.cider is None:
        warnings.append("CIDEr is withheld: it weighs words by their rarity among several images.")
    for warning in warnings:
        say(f"Warning: {warning}")
    return warnings


def _table(scores: "CaptionScores") -> list[str]:
    names = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "ROUGE-L", "CIDEr-D")
    _, *values = asdict(scores).values()
    return table(names, [["-" if value is None else f"{value:.3f}" for value in values]])
