"""A head that the page has trained on a visitor's images."""

from dataclasses import dataclass

from vitdemo.evaluation.metrics import Share


@dataclass(frozen=True)
class NewHead:
    model: str  # as the pickers list it
    trunk: str
    set_name: str
    image_count: int
    accuracy: Share
    cross_validated: bool  # or else scored on the set's validation split
    checkpoint: bytes  # its folder, as a zip


@dataclass(frozen=True)
class NewHeadChoice:
    requested: bool = False
    adapts: bool = False  # start from the chosen model, and keep its classes


@dataclass(frozen=True)
class UseModel:
    """Has every tab turn to a model that the page has trained."""

    model: str
