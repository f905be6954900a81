"""Several searches' captions for one photo."""

from dataclasses import dataclass

from vitdemo.captioning.metrics import Matches


@dataclass(frozen=True)
class BestCaption:
    model: str
    width: int
    text: str
    score: float
    finished: bool  # False if it reached the length limit without ending
    matches: Matches | None  # with the references, if there are any


@dataclass(frozen=True)
class Captioners:
    captions: tuple[BestCaption, ...]


@dataclass(frozen=True)
class CaptionersChoice:
    requested: bool = False  # though there is no other captioner, and no reference
