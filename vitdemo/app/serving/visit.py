"""What the server keeps for one visitor."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from vitdemo.app.serving.decoding import scaled_down
from vitdemo.app.serving.folders import server_folder
from vitdemo.app.serving.replies import OwnModel, Validity
from vitdemo.data.depth import SharedRange
from vitdemo.data.images import digest_of
from vitdemo.data.samples import PHOTOS
from vitdemo.models.catalog import Kind
from vitdemo.views.wire import Json

FIRST_PHOTO, FIRST_TAB = next(iter(PHOTOS.values())), "patches"
_MAKING_A_FOLDER = threading.Lock()  # not on a `Visit`, which Gradio copies for each visitor


def as_hers(title: str) -> str:
    """How the pickers list a model or a set that a visitor has brought."""
    return f"{title} (yours)"


@dataclass(frozen=True)
class Photo:
    path: Path
    image: Image.Image
    digest: str

    @property
    def is_example(self) -> bool:
        return self.path in PHOTOS.values()


def open_photo(path: Path = FIRST_PHOTO, among: SharedRange | None = None) -> Photo:
    """An image of a set is read `among` the others, so that 16 bits are scaled as in its audit."""
    return _example(path) if path in PHOTOS.values() else _opened(path, among)


def _opened(path: Path, among: SharedRange | None = None) -> Photo:
    image = scaled_down(path, among)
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
        # What she has brought, by its value in the pickers.
        self.models: dict[str, OwnModel] = {}
        self.typed_models: dict[str, Kind] = {}
        self.sets: dict[str, Path] = {}  # zips
        self.offered: dict[int, list[tuple[str, str]]] = {}  # what each picker lists of these
        self.tab = FIRST_TAB
        self.uploads: dict[Path, Image.Image] = {}  # her latest photos' files, with thumbnails
        self.ranges: dict[Path, SharedRange | None] = {}  # of those that she took from a set
        self.views: defaultdict[str, ViewState] = defaultdict(ViewState)
        self._photo: Photo | None = None
        self._scratch: TemporaryDirectory[str] | None = None

    @property
    def photo(self) -> Photo:
        """The first example, until it is set. Reading never writes, since listeners run at once."""
        return self._photo or open_photo()

    @photo.setter
    def photo(self, photo: Photo) -> None:
        self._photo = photo

    @property
    def scratch(self) -> Path:
        """The visitor's own folder, which goes when Gradio forgets the visit."""
        with _MAKING_A_FOLDER:
            if self._scratch is None:
                self._scratch = TemporaryDirectory(prefix="visit-", dir=server_folder())
        return Path(self._scratch.name)
