"""The strip that picks the photo for every tab: an example, an upload, a paste or the webcam."""

from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image, ImageOps

from vitdemo.app.page import UNLISTED, Page
from vitdemo.app.serving.visit import Visit, open_photo
from vitdemo.app.widget import widget
from vitdemo.app.wire import encode
from vitdemo.data.images import open_image
from vitdemo.data.labelled import open_set
from vitdemo.data.reader import Reader
from vitdemo.data.samples import PHOTOS
from vitdemo.errors import InputError
from vitdemo.models.labels import readable

DATA_EXAMPLES = 5


def _thumbnail(image: Image.Image) -> Any:
    return encode(ImageOps.fit(image, (88, 88)))


class PhotoStrip:
    def __init__(self, page: Page) -> None:
        self.examples = list(PHOTOS.items())
        if page.data:
            data = open_set(page.data)
            assert data.root
            sample = Reader(data.sample(DATA_EXAMPLES))
            self.examples += [(readable(e.label), data.root / e.name) for e, _ in sample]
        self._thumbnails = [
            {"name": name, "image": _thumbnail(open_image(path))} for name, path in self.examples
        ]
        strip = widget("photo", {"examples": self._thumbnails, "chosen": 0})
        # Unlike gr.Image, a file input hands over the file as it is, for our own loader to read.
        upload = gr.UploadButton(elem_id="upload", visible="hidden")
        self.state = [page.visit, page.photo_changes]
        self.outputs = [strip, page.photo_changes]

        def pick(event: gr.EventData, visit: Visit, changes: int) -> Any:
            return self.show(self.examples[event.example][1], visit, changes)

        def uploaded(file: str, visit: Visit, changes: int) -> Any:
            return self.show(Path(file), visit, changes)

        strip.picked(pick, self.state, self.outputs, trigger_mode="always_last", **UNLISTED)
        upload.upload(uploaded, [upload, *self.state], self.outputs, **UNLISTED)

    def show(self, path: Path, visit: Visit, changes: int) -> tuple[dict[str, Any], int]:
        """Makes `path` the visitor's photo. A file that cannot be read leaves the old one."""
        error = None
        try:
            visit.photo = open_photo(path)
        except InputError as refusal:
            error = str(refusal)
        examples, paths = self._thumbnails, [path for _, path in self.examples]
        if (photo := visit.photo).path not in paths:
            examples = [*examples, {"name": photo.path.name, "image": _thumbnail(photo.image)}]
            paths.append(photo.path)
        value = {"examples": examples, "chosen": paths.index(photo.path), "error": error}
        return value | {"own": len(self.examples), "change": changes}, changes + 1
