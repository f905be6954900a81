"""What the server keeps for one visitor."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from vitdemo.data.images import open_image
from vitdemo.data.labelled import LabelledSet
from vitdemo.data.samples import PHOTOS
from vitdemo.jobs.shelf import ModelRef

LONGEST_SIDE = 1280  # of the photo


@dataclass
class Turn:
    """One visitor's latest request of one view. An older run sees that it is not, and ends."""

    request: tuple[Any, ...] | None = None
    choice: dict[str, Any] = field(default_factory=dict)
    stopped: bool = False


class Visit:
    def __init__(self) -> None:
        self.photo = next(iter(PHOTOS.values()))
        self.image: Image.Image | None = None
        self.memory: dict[Any, Any] = {}  # results that hold until the photo changes
        self.audited: tuple[ModelRef, LabelledSet] | None = None
        self.own: ModelRef | None = None  # the audited model, once it is opened in the other tabs
        self.tab = "patches"
        self.turns: defaultdict[str, Turn] = defaultdict(Turn)

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="vitdemo-")

    @property
    def scratch(self) -> Path:
        """The visitor's own folder, which goes when Gradio forgets the visit."""
        return Path(self._scratch.name)

    def show(self, photo: Path) -> Image.Image:
        image = open_image(photo)
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BICUBIC)
        self.photo, self.image, self.memory = photo, image, {}
        return image
