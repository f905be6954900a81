"""What work is given besides the values of its controls, and what it notes on the way."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from pathlib import Path

from spaces.config import Config

from vitdemo.api.models import ModelRef, as_captioner, as_image_model, choose, kind_of
from vitdemo.app.serving import apple
from vitdemo.app.serving.replies import OwnModel, Progress, Validity
from vitdemo.app.serving.trust import NOT_AT_THE_SERVER
from vitdemo.app.serving.uploads import has_expired, without_folders
from vitdemo.app.serving.visit import Photo, as_hers, open_photo
from vitdemo.data.labelled import LabelledSet, Splits, chosen_split, splits_of
from vitdemo.data.places import BUNDLED, BUNDLED_200, CIFAR10_TEST, CIFAR10_TRAIN
from vitdemo.data.samples import CIFAR10 as SAMPLES
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import CATALOG, CHECKPOINTS, DEFAULTS, Kind
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.models.options import NO_OPTIONS, ModelOptions
from vitdemo.notices import About, Notice
from vitdemo.views.wire import Json

DEFAULT = "default"
OWN, OPERATORS_SET = "your model", "your set"  # the pickers' values for --model and --data
DOWNLOADED_SETS = (CIFAR10_TEST, CIFAR10_TRAIN)
BUILT_IN_SETS = (BUNDLED, BUNDLED_200, *DOWNLOADED_SETS)
DELETED = "Your files are kept for under two hours, and {} is gone. Upload it again."


@dataclass
class Context:
    """Its ways to a model are generators, for `yield from`: they say what is loading."""

    photo: Photo
    device: str | None = None
    local: bool = False  # only then may a visitor name a folder, or a model to download
    own: ModelRef | None = None  # the operator's model
    operators_set: str | None = None
    # Those of the visitor's own that she has picked for this work, by their values in the pickers.
    her_models: dict[str, ModelRef] = field(default_factory=dict)
    her_sets: dict[str, Path] = field(default_factory=dict)
    uploads: tuple[Path, ...] = ()  # the files of hers that the work may read
    scratch: Path | None = None  # her own folder, if the work is on anything of hers
    for_page: bool = True  # only there may a model with other classes stand in for a default
    saved: Json = None  # what the server keeps for this visitor, from one run to the next

    notices: list[Notice] = field(default_factory=list, init=False)  # shown above the result
    # None once the same request might give another result.
    validity: Validity | None = field(default_factory=Validity, init=False)
    typed_models: dict[str, Kind] = field(default_factory=dict, init=False)  # those that loaded
    new_models: dict[str, OwnModel] = field(default_factory=dict, init=False)

    def image_model(self, name: str, kind: Kind) -> Generator[Progress, None, ImageModel]:
        model = as_image_model((yield from self.reference(name, kind)).load())
        self.notices.extend(model.notices)
        return model

    def vit(self, name: str, kind: Kind) -> Generator[Progress, None, ImageModel | None]:
        """None for a CNN. To have picked one is no error, so it gets a notice."""
        if Config.zero_gpu and name in CATALOG:  # it is loaded, so a CNN is known without a GPU
            model = as_image_model(choose(name, kind, self.device).load())
            if not model.layout:
                self._no_attention(model)
                return None
        model = yield from self.image_model(name, kind)
        if not model.layout:
            self._no_attention(model)
            return None
        return model

    def _no_attention(self, model: ImageModel) -> None:
        sentence = f"{model.name} has no global attention, so this view stays empty."
        self.notices.append(Notice(About.METHOD, sentence))

    def captioner(self, name: str) -> Generator[Progress, None, Captioner]:
        model = as_captioner((yield from self.reference(name, "captioner")).load())
        self.notices.extend(model.notices)
        return model

    def reference(
        self, name: str, kind: Kind, options: ModelOptions = NO_OPTIONS
    ) -> Generator[Progress, None, ModelRef]:
        """`name` is a picker's value, and `kind` says which default that may stand for."""
        is_default = name in (DEFAULT, "", None)
        validity, self.validity = self.validity, None  # a model that fails may load next time
        own = self.own if name == OWN else self.her_models.get(name)
        if own:
            if Path(own.name).is_absolute() and not Path(own.name).exists():
                raise InputError(DELETED.format(own.title))
            yield Progress(f"Loading {own.title}")
            ref = replace(own, options=options.over(own.options))
        elif is_default or self.local or name in CATALOG:
            title = f"the default {kind}" if is_default else name
            yield Progress(f"Loading {title}. A model from the Hub is downloaded on first use.")
            apple.download_out_of_turn(DEFAULTS[kind] if is_default else (name.strip(),))
            wanted = None if is_default else name.strip()
            ref = choose(wanted, kind, self.device, options, for_page=self.for_page)
            if ref.name not in CATALOG and options == NO_OPTIONS:
                self.typed_models[ref.name] = kind_of(ref.load())
        else:
            raise InputError(NOT_AT_THE_SERVER)
        # A stand-in's result holds only until the default can be had.
        used = {ref.name, DEFAULTS[kind][0] if is_default else ref.name}
        public = not own and ref.name in CATALOG
        self.validity = validity and validity.resting_on(used, public=public)
        self.notices.extend(ref.notices)
        return ref

    def offer_model(self, ref: ModelRef, data: str | None = None) -> str:
        """Has the visitor's pickers list it from now on, and gives its value in them."""
        self._keep_off_the_disk()
        value = as_hers(ref.title)
        self.new_models[value] = OwnModel(ref, data)
        return value

    def _keep_off_the_disk(self) -> None:
        self.validity = self.validity and replace(self.validity, public=False)

    def open_photo(self, path: Path) -> Photo:
        """Another photo of the strip. A result that rests on an upload is never written to disk."""
        photo = open_photo(path)
        if not photo.is_example:
            self._keep_off_the_disk()
        return photo

    def source_of(self, name: str) -> str:
        """The built-in name or the path for a set picker's value."""
        if zipped := self.her_sets.get(name):
            if has_expired(zipped):
                raise InputError(DELETED.format(zipped.name))
            _check_is_zip(zipped)
            return str(zipped)
        if name == OPERATORS_SET and self.operators_set:
            return self.operators_set
        if not (self.local or name in BUILT_IN_SETS):
            raise InputError(NOT_AT_THE_SERVER)
        return name

    def splits_of(self, name: str) -> Splits:
        if name not in (BUNDLED, BUNDLED_200):
            self.validity = None  # its files may change
        return splits_of(self.source_of(name), self.scratch if name in self.her_sets else None)

    def open_set(self, name: str, split: str | None = None) -> LabelledSet:
        splits = self.splits_of(name)
        return splits[chosen_split(self.source_of(name), splits, split)]()

    def without_paths(self, value: Json) -> Json:
        """Text or JSON for a visitor, who must not learn where things lie on the server."""
        named = filter(None, (self.operators_set, self.own.name if self.own else None))
        paths = [CHECKPOINTS, SAMPLES, *(Path(name).absolute() for name in named)]
        return without_folders(value, scratch=self.scratch, named=paths)


def _check_is_zip(upload: Path) -> None:
    if upload.name.lower().endswith(SUFFIXES):
        raise InputError(
            f"{upload.name} holds weights. Put it under “Your weights”, in Your model."
        )
    if upload.suffix.lower() != ".zip":
        raise InputError(f"{upload.name} is not a zip. Zip your class folders.")
