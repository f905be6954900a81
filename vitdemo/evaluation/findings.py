"""What an audit finds. Apart from the pictures, this is also the JSON of `vitdemo audit`."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeVar

from PIL import Image

from vitdemo.evaluation.metrics import Calibration, Scores, Share
from vitdemo.evaluation.robustness import CurvePoint
from vitdemo.notices import Notice

Found = TypeVar("Found")
Part = Generator[float, None, Found]  # of an audit. It yields the share that is done


@dataclass(frozen=True, slots=True)
class Row:
    file: str
    target: int
    predicted: int
    confidence: float  # the predicted class's share of the softmax
    loss: float
    seen: bool = False  # in training, as far as the model has a record of that
    unfamiliar: bool | None = None  # None if the model has no summary of its training features

    @property
    def right(self) -> bool:
        return self.predicted == self.target


@dataclass(frozen=True)
class OwnScore:
    """The accuracy that a checkpoint states for itself."""

    split: str
    accuracy: float


@dataclass(frozen=True)
class Collapse:
    """One class that the model predicts far more often than it occurs."""

    label: str
    predicted: int
    labelled: int


@dataclass(frozen=True)
class Shift:
    familiar: Share | None  # the accuracy on such images. None if there are none, or it cannot tell
    unfamiliar: Share | None
    many_unfamiliar: bool
    own_score: OwnScore | None
    has_fallen: bool  # from its own score, by more than chance explains
    collapse: Collapse | None

    @property
    def affects_most(self) -> bool:
        familiar, unfamiliar = (s.count if s else 0 for s in (self.familiar, self.unfamiliar))
        is_majority = self.many_unfamiliar and unfamiliar > familiar
        return is_majority or (self.has_fallen and self.collapse is not None)


@dataclass(frozen=True)
class CoveragePoint(Share):
    """The accuracy on the images whose confidence is at least `threshold`."""

    coverage: float  # their share of the set
    threshold: float


@dataclass(frozen=True)
class Coverage:
    curve: list[CoveragePoint]
    target_accuracy: float
    reached: CoveragePoint | None  # the lowest threshold that gives that accuracy


@dataclass(frozen=True)
class Mistake:
    file: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Suspect:
    file: str
    label: str
    suggested: str


@dataclass(frozen=True)
class Slice(Share):
    by: str  # brightness, sharpness, size, features, or a column's name
    name: str
    rest: Share
    p_value: float  # corrected for the number of slices that were tried
    examples: tuple[str, ...]  # of its mistakes


@dataclass(frozen=True)
class Point:
    row: int
    x: float
    y: float


@dataclass(frozen=True)
class Copy:
    file: str
    label: str
    other: str
    other_label: str
    other_split: str | None  # None within the audited set


@dataclass(frozen=True)
class Shortcuts:
    compared_with: dict[str, int]  # how many images of each other split
    duplicates: list[Copy]
    border: Share | None  # the accuracy of a guess from the border alone; None for too few images
    border_from: str | None  # the split whose borders voted; None for the audited set
    commonest_class: float


@dataclass(frozen=True)
class Robustness:
    count: int
    resolution: str
    curve: list[CurvePoint]
    notices: list[Notice]
    warnings: list[Notice]  # those of the notices that bear on the curve


@dataclass(frozen=True)
class Findings:
    """The parts that may be None arrive one by one, the cheap ones first."""

    model: str
    record: dict[str, str]  # the model, data, settings and versions
    labels: tuple[str, ...]
    rows: tuple[Row, ...]
    scores: Scores
    calibration: Calibration
    coverage: Coverage
    shift: Shift
    skipped: tuple[str, ...]
    unknown_classes: tuple[str, ...]  # of the set, which the model lacks
    notices: list[Notice]
    split: str | None
    knows_its_training: bool
    suspects: list[Suspect]  # the likeliest first
    slices: list[Slice] | None = None
    points: list[Point] | None = None  # on the map of the set
    mistakes: list[Mistake] | None = None
    shortcuts: Shortcuts | None = None
    corruptions: dict[str, Share] | None = None
    robustness: Robustness | None = None
    finished: bool = False
    # By file. A mistake's are the photo, and the maps for the predicted and the true class.
    thumbnails: dict[str, Image.Image] = field(default_factory=dict)
    maps: dict[str, tuple[Image.Image, ...]] = field(default_factory=dict)
