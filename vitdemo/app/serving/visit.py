"""What the server keeps for one visitor."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from vitdemo.api.models import ModelRef
from vitdemo.app.serving.replies import Validity
from vitdemo.data.images import digest_of, open_image
from vitdemo.data.samples import PHOTOS
from vitdemo.views.wire import Json

LONGEST_SIDE = 1280
FIRST_PHOTO, FIRST_TAB = next(iter(PHOTOS.values())), "patches"


@dataclass(frozen=True)
class Photo:
    path: Path
    image: Image.Image
    digest: str

    @property
    def is_example(self) -> bool:
        return self.path in PHOTOS.values()


def open_photo(path: Path = FIRST_PHOTO) -> Photo:
    return _example(path) if path in PHOTOS.values() else _opened(path)


def _opened(path: Path) -> Photo:
    image = open_image(path)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BICUBIC)
    return Photo(path, image, digest_of(image))


_example = cache(_opened)


@dataclass
class ViewState:
    """One visitor's latest request of one view. An older run sees that it is not, and ends."""

    key: str | None = None
    number: int = 0
    arrived: float = 0
    choice: object = None  # what the view last sent
    saved: Json = None
    validity: Validity | None = None  # of the result on her screen
    stopped: bool = False


class Visit:
    def __init__(self) -> None:
        self.own: ModelRef | None = None  # the audited model, once it is opened in the other tabs
        self.tab = FIRST_TAB
        self.uploads: dict[Path, Image.Image] = {}  # her latest photos' files, with thumbnails
        self.views: defaultdict[str, ViewState] = defaultdict(ViewState)

    @cached_property
    def photo(self) -> Photo:
        """The first example, until it is set. Gradio copies a new `Visit` for each visitor."""
        return open_photo()

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="vitdemo-")

    @property
    def scratch(self) -> Path:
        """The visitor's own folder, which goes when Gradio forgets the visit."""
        return Path(self._scratch.name)
