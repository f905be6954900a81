"""The audit of a model on a set."""

from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from vitdemo.cli import options as shared
from vitdemo.cli.choice import ANY, ModelChoice
from vitdemo.cli.output import followed, report, say
from vitdemo.errors import InputError

SHOWN = ("record", "calibration", "mistakes", "shortcuts", "corruptions", "robustness", "warnings")


def audit(
    data: shared.Data,
    out: Annotated[
        Path, typer.Option(help="The HTML report. A CSV of every image goes beside it.")
    ],
    sample: Annotated[int, typer.Option(min=1, help="Images for blur, noise and JPEG.")] = 50,
    attack_sample: Annotated[int, typer.Option(min=1, help="Images for the PGD curve.")] = 20,
    split: shared.Split = None,
    limit: shared.Limit = None,
    model: ModelChoice = ANY,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
) -> None:
    """Write one report on a classifier: its mistakes, their maps, shortcuts and robustness."""
    from vitdemo.api.models import notices_of
    from vitdemo.data.labelled import open_set
    from vitdemo.evaluation import audit as job
    from vitdemo.evaluation.report import as_csv, as_html
    from vitdemo.storage import atomic

    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"--out has to name an HTML file, as in report.html, and not {out}.")
    table = out.with_name(f"{out.stem}-images.csv")
    ref = model.ref("classifier", open_set(data, split))
    out.parent.mkdir(parents=True, exist_ok=True)

    # The report is written after each part, so it can be read early and survives a later failure.
    stages = job.audit(ref, data, job.Scope(split, limit, sample, attack_sample, seed))
    for (task, _), steps in groupby(stages, lambda stage: (stage.task, stage.findings is None)):
        if latest := followed(steps, task, lambda stage: stage.done).findings:
            findings = latest
            for path, text in ((out, as_html(findings)), (table, f"\ufeff{as_csv(findings)}")):
                with atomic(path) as draft:
                    draft.write_bytes(text.encode(errors="replace"))

    for warning in findings.warnings:
        if warning not in notices_of(ref):
            say(f"Warning: {warning}")
    scores, parts = findings.scores, asdict(replace(findings, rows=(), thumbnails={}, maps={}))
    facts = {"model": ref.name, **parts["scores"], **{name: parts[name] for name in SHOWN}}
    facts |= {"skipped": len(findings.skipped), "skipped_files": findings.skipped}
    lines = [
        f"Accuracy {scores.accuracy:.1%} ({scores.low:.1%} to {scores.high:.1%}) on "
        f"{scores.count:,} images. Wrote {out} and {table}."
    ]
    report(facts, lines, as_json=as_json)
