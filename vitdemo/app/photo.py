"""The strip that picks the photo for every tab: an example, an upload, a paste or the webcam."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image, ImageOps
from pydantic import NonNegativeInt

from vitdemo.app.component import as_value, choice_in, component
from vitdemo.app.page import Page
from vitdemo.app.pickers import Choices
from vitdemo.app.serving.visit import Visit, open_photo
from vitdemo.app.wiring import UNLISTED
from vitdemo.data.depth import SharedRange
from vitdemo.data.images import open_image
from vitdemo.data.labelled import FileExample, open_set
from vitdemo.data.reader import Reader
from vitdemo.data.samples import PHOTOS
from vitdemo.errors import InputError
from vitdemo.models.labels import readable
from vitdemo.views.wire import Update, encode

DATA_EXAMPLES, KEPT_UPLOADS = 5, 4


@dataclass(frozen=True)
class Thumbnail:
    name: str
    image: Image.Image


def small(image: Image.Image) -> Image.Image:
    return ImageOps.fit(image, (88, 88))


@dataclass(frozen=True)
class Strip:
    """The message of `static/photo.js`."""

    thumbnails: tuple[Thumbnail, ...]
    chosen: int = 0
    error: str | None = None


@dataclass(frozen=True)
class StripChoice:
    place: NonNegativeInt


class PhotoStrip:
    def __init__(self, page: Page) -> None:
        examples = list(PHOTOS.items())
        self._ranges: dict[Path, SharedRange | None] = {}  # of the images of the operator's set
        if page.data:
            sample = Reader(open_set(page.data).sample(DATA_EXAMPLES))
            files = [example for example, _ in sample if isinstance(example, FileExample)]
            examples += [(readable(example.label), example.path) for example in files]
            self._ranges = {example.path: example.among for example in files}
        self._page = page
        self.paths = [path for _, path in examples]
        self._thumbnails = tuple(
            Thumbnail(name, small(open_image(path, among=self._ranges.get(path))))
            for name, path in examples
        )
        strip = component("photo", Update("done", encode(Strip(self._thumbnails))))
        # Unlike gr.Image, a file input hands over the file as it is, for our own loader to read.
        upload = gr.UploadButton(elem_id="upload", visible="hidden")
        self.state = [page.visit, page.photo_changes]
        self.outputs = [strip, page.photo_changes]

        def pick(event: gr.EventData, visit: Visit, changes: int) -> tuple[Any, int]:
            paths = dict(enumerate([*self.paths, *visit.uploads]))
            place = choice_in(event, StripChoice).place
            return self.show(paths.get(place, visit.photo.path), visit, changes)

        def uploaded(file: str, visit: Visit, changes: int) -> tuple[Any, int]:
            return self.show(Path(file), visit, changes)

        strip.choose(pick, self.state, self.outputs, trigger_mode="always_last", **UNLISTED)
        upload.upload(uploaded, [upload, *self.state], self.outputs, **UNLISTED)

    def picker(self, *, label: str, extra: Choices) -> gr.Dropdown:
        """A menu of the strip's photos. Work gets the photo's path, or a value of `extra`."""
        examples = zip(self._thumbnails, self.paths, strict=True)
        choices = [*extra, *((each.name, self.key_of(path)) for each, path in examples)]
        picker = gr.Dropdown(choices, label=label, interactive=True)

        def uploads(visit: Visit) -> Choices:
            return [(path.name, self.key_of(path)) for path in visit.uploads]

        def read(visit: Visit, value: str) -> Path | str:
            is_extra = value in dict(extra).values()
            return value if is_extra else self.by_key(visit).get(value, visit.photo.path)

        self._page.readers[picker] = read
        return self._page.pickers.add(picker, uploads)

    def by_key(self, visit: Visit) -> dict[str, Path]:
        return {self.key_of(path): path for path in (*self.paths, *visit.uploads)}

    def key_of(self, path: Path) -> str:
        """How an address names a photo. Only an example goes by its file's name."""
        if path in PHOTOS.values():
            return path.stem
        if path in self.paths:
            return f"set-{self.paths.index(path) - len(PHOTOS) + 1}"
        return f"upload-{sha256(bytes(path)).hexdigest()[:6]}"

    def show(self, path: Path, visit: Visit, changes: int) -> tuple[Any, int]:
        """Makes `path` the visitor's photo. A file that cannot be read leaves the old one."""
        error = None
        try:
            visit.photo = open_photo(path, (self._ranges | visit.ranges).get(path))
        except InputError as refusal:
            error = str(refusal)
        if (photo := visit.photo).path not in self.paths:
            uploads = visit.uploads | {photo.path: small(photo.image)}
            visit.uploads = dict(list(uploads.items())[-KEPT_UPLOADS:])
        own = (Thumbnail(path.name, image) for path, image in visit.uploads.items())
        chosen = [*self.paths, *visit.uploads].index(photo.path)
        strip = Strip((*self._thumbnails, *own), chosen, error)
        return as_value(Update("done", encode(strip))), changes + 1
