"""The stored curves of the ViT's designs."""

from dataclasses import dataclass
from typing import Self

from vitdemo.training.designs import DESIGNS, SMALL_VIT, DesignRun, DesignStudy


@dataclass(frozen=True)
class DesignCurves:
    title: str
    about: str
    colour: int  # the same in the view that trains
    run: DesignRun


@dataclass(frozen=True)
class Designs:
    width: int
    depth: int
    curves: tuple[DesignCurves, ...]

    @classmethod
    def of(cls, study: DesignStudy) -> Self:
        curves = (
            DesignCurves(DESIGNS[run.name].title, DESIGNS[run.name].about, colour_of(run.name), run)
            for run in study.runs
        )
        return cls(SMALL_VIT.width, SMALL_VIT.depth, tuple(curves))


def colour_of(design: str) -> int:
    return list(DESIGNS).index(design)
