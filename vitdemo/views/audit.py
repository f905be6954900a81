"""An audit's report, and the files that it can be saved as."""

from dataclasses import dataclass
from typing import Self

from vitdemo.evaluation.findings import Findings
from vitdemo.evaluation.report import as_csv, as_html


@dataclass(frozen=True)
class Audit:
    html: str
    csv: str

    @classmethod
    def of(cls, findings: Findings) -> Self:
        return cls(as_html(findings), as_csv(findings))


@dataclass(frozen=True)
class AuditChoice:
    requested: bool = False  # though the images that go with uploaded weights have not come


@dataclass(frozen=True)
class OpenMistake:
    file: str
