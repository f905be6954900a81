"""`audit`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, Self, Unpack

from vitdemo.api.cache import cached_attack
from vitdemo.api.evaluate import Evaluation, seen_facts
from vitdemo.api.inputs import AnyData, AnyModel, ModelKeywords, any_splits, model_for_set
from vitdemo.api.record import data_name
from vitdemo.api.results import about, left_out, of_split
from vitdemo.caller import setting
from vitdemo.data.labelled import chosen_split
from vitdemo.errors import InputError, check_range
from vitdemo.evaluation import report
from vitdemo.evaluation.audit import AuditSettings, audit_set
from vitdemo.evaluation.findings import (
    Coverage,
    Findings,
    Mistake,
    Robustness,
    Shift,
    Shortcuts,
    Slice,
    Suspect,
)
from vitdemo.evaluation.metrics import Calibration, Share
from vitdemo.evaluation.seen import seen_text
from vitdemo.evaluation.summary import summary
from vitdemo.models.base import ImageModel
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar
from vitdemo.storage import check_file, claims, free_name


@dataclass(frozen=True)
class Audit(Evaluation):
    suffixes = (".html", ".htm", ".json", ".csv")  # type: ignore[assignment]
    summary: str
    shift: Shift
    calibration: Calibration
    coverage: Coverage
    suspect_labels: list[Suspect]
    slices: list[Slice] | None
    mistakes: list[Mistake] | None
    shortcuts: Shortcuts | None
    corruptions: dict[str, Share] | None
    robustness: Robustness | None  # None for a model with no gradient
    findings: Findings = field(repr=False, kw_only=True)

    @classmethod
    def of(cls, model: ImageModel, findings: Findings, **settings: Any) -> Self:
        of_attack = findings.robustness.notices if findings.robustness else []
        record: dict[str, Any] = findings.record | settings | {"split": findings.split}
        return cls(
            summary=summary(findings),
            shift=findings.shift,
            coverage=findings.coverage,
            unknown_classes=findings.unknown_classes,
            suspect_labels=findings.suspects,
            slices=findings.slices,
            calibration=findings.calibration,
            mistakes=findings.mistakes,
            shortcuts=findings.shortcuts,
            corruptions=findings.corruptions,
            robustness=findings.robustness,
            findings=findings,
            **vars(findings.scores)
            | left_out(findings.split, findings.skipped)
            | seen_facts(findings.rows, known=findings.knows_its_training)
            | about(model, *findings.notices, *of_attack, **record),
        )

    def __str__(self) -> str:
        interval = f"{self.low:.1%} to {self.high:.1%}"
        seen = seen_text(self.seen_in_training, self.unseen)
        images = f"{self.count:,} images{of_split(self.split)}"
        return f"Accuracy {self.accuracy:.1%} ({interval}) on {images}. {seen}\n{self.summary}"

    def _table(self) -> Iterable[Iterable[object]]:
        return report.image_rows(self.findings)

    def _page(self) -> str:
        return report.as_html(self.findings)

    def _message(self) -> object:
        from vitdemo.views import audit

        return audit.Audit.of(self.findings)


@claims("out")
def audit(
    model: AnyModel,
    data: AnyData,
    *,
    out: str | Path | None = None,
    sample: int = AuditSettings.sample,
    attack_sample: int = AuditSettings.attack_sample,
    target_accuracy: float = AuditSettings.target_accuracy,
    split: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Audit:
    """A classifier's scores, mistakes, shortcuts and robustness.

    The report `out`, and a CSV beside it, are written after each part, marked as unfinished, so
    that they can be read early. They replace an earlier report only once they are whole.
    """
    for name, count in {"sample": sample, "attack_sample": attack_sample, "limit": limit}.items():
        check_range(name, 1 if count is None else count, 1)
    check_range("target_accuracy", target_accuracy, 0, 1)
    if out and (Path(out).suffix.lower() not in (".html", ".htm") or Path(out).is_dir()):
        wanted = "an HTML file, as in report.html"
        raise InputError(f"{setting('out')} has to name {wanted}, and not {out}.")
    if out:
        out = check_file(out, [data, model])
    title, splits = any_splits(data)
    chosen = chosen_split(title, splits, split)
    images = splits[chosen]()
    loaded = model_for_set(model, "classifier", keywords, images)
    early = bool(out) and not Path(out or "").exists()

    settings = AuditSettings(split, limit, sample, attack_sample, seed, target_accuracy)
    opened = splits | {chosen: lambda: images}
    stages = audit_set(loaded, title, opened, settings, attacker=cached_attack)
    for (task, _), steps in groupby(stages, lambda stage: (stage.task, stage.findings is None)):
        if findings := with_progress_bar(steps, task, lambda stage: stage.done).findings:
            result = Audit.of(
                loaded, findings, data=data_name(data), inputs=[images], **vars(settings)
            )
            if out and (early or findings.finished):
                result.save(table_beside(Path(out), data))
                result.save(out)
    announce(result.notices, said=loaded.notices)
    return result


def table_beside(out: Path, data: object) -> Path:
    """The user did not name this file, so it replaces only one that an audit wrote."""
    start = f"\ufeff{','.join(report.COLUMNS[:7])}".encode()  # as every release has written it
    wanted = out.expanduser().with_name(f"{out.stem}-images.csv")
    return check_file(free_name(wanted, start), [data])
