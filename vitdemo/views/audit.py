"""An audit's report, and the files that it can be saved as."""

from dataclasses import dataclass
from typing import Self

from vitdemo.evaluation.findings import Findings
from vitdemo.evaluation.report import as_csv, as_html


@dataclass(frozen=True)
class Audit:
    html: str
    csv: str
    checkpoint: bytes | None  # a zip of the model, if the page has just trained it

    @classmethod
    def of(cls, findings: Findings, checkpoint: bytes | None = None) -> Self:
        return cls(as_html(findings), as_csv(findings), checkpoint)


@dataclass(frozen=True)
class AuditChoice:
    requested: bool = False  # though the images that go with uploaded weights have not come


@dataclass(frozen=True)
class OpenMistake:
    file: str | None  # None only puts the model in the other tabs
