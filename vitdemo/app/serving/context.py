"""What work is given besides the values of its controls, and what it notes on the way."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from pathlib import Path

from vitdemo.api.models import ModelRef, as_captioner, as_image_model, choose
from vitdemo.app.serving.replies import Progress, Validity
from vitdemo.app.serving.visit import Photo
from vitdemo.data.labelled import LabelledSet, open_set
from vitdemo.data.places import BUNDLED, BUNDLED_200
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import CATALOG, DEFAULTS, Kind
from vitdemo.models.options import NO_OPTIONS, ModelOptions
from vitdemo.notices import About, Notice
from vitdemo.views.wire import Json

DEFAULT, OWN = "default", "your model"


@dataclass
class Context:
    """Its ways to a model are generators, for `yield from`: they say what is loading."""

    photo: Photo
    device: str | None = None
    local: bool = False  # only then may a visitor name a folder, or a model to download
    own: ModelRef | None = None  # the operator's model, or the one that the visitor audited
    scratch: Path | None = None  # the visitor's own folder, where the work is on her uploads
    saved: Json = None  # what the server keeps for this visitor, from one run to the next

    notices: list[Notice] = field(default_factory=list, init=False)  # shown above the result
    # None once the same request might give another result.
    validity: Validity | None = field(default_factory=Validity, init=False)

    def image_model(self, name: str, kind: Kind) -> Generator[Progress, None, ImageModel]:
        model = as_image_model((yield from self.reference(name, kind)).load())
        self.notices.extend(model.notices)
        return model

    def vit(self, name: str, kind: Kind) -> Generator[Progress, None, ImageModel | None]:
        """None for a CNN. To have picked one is no error, so it gets a notice."""
        model = yield from self.image_model(name, kind)
        if not model.layout:
            sentence = f"{model.name} has no global attention, so this view stays empty."
            self.notices.append(Notice(About.METHOD, sentence))
        return model if model.layout else None

    def captioner(self, name: str) -> Generator[Progress, None, Captioner]:
        return as_captioner((yield from self.reference(name, "captioner")).load())

    def reference(
        self, name: str, kind: Kind, options: ModelOptions = NO_OPTIONS
    ) -> Generator[Progress, None, ModelRef]:
        """`name` is a picker's value, and `kind` says which default that may stand for."""
        default = name in (DEFAULT, "", None)
        validity, self.validity = self.validity, None  # a model that fails may load next time
        if name == OWN:
            if self.own is None:
                raise InputError('Audit a model under "Your model" first, or start with --model.')
            ref = replace(self.own, options=options.over(self.own.options))
        elif default or self.local or name in CATALOG:
            title = f"the default {kind}" if default else name
            yield Progress(f"Loading {title}. A model from the Hub is downloaded on first use.")
            ref = choose(None if default else name.strip(), kind, self.device, options)
        else:
            raise InputError("That model is not offered here.")
        # A stand-in's result holds only until the default can be had.
        used = {ref.name, DEFAULTS[kind][0] if default else ref.name}
        public = name != OWN and ref.name in CATALOG
        self.validity = validity and validity.resting_on(used, public=public)
        self.notices.extend(ref.notices)
        return ref

    def reads(self, source: str) -> str:
        """Notes that the result rests on this set, whose files may change."""
        if source not in (BUNDLED, BUNDLED_200):
            self.validity = None
        return source

    def open_set(self, source: str) -> LabelledSet:
        return open_set(self.reads(source))
