"""An attack on a labelled set, with every choice made and every image read once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image
from torch import Tensor

from vitdemo.attacks.defences import Defence, parse_defence
from vitdemo.attacks.runner import LabelledImages, Runner
from vitdemo.attacks.settings import AttackSettings, Resolution
from vitdemo.data.images import Picture, digest_of, size_of, to_image, to_pixels
from vitdemo.data.in_memory import DatasetExample
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.data.reader import Reader
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import for_classes, outputs_of
from vitdemo.models.hardware import answers_to
from vitdemo.notices import Notice


@dataclass(frozen=True)
class Item:
    number: int  # its place in the whole set, which seeds it
    example: Example
    target: int
    size: tuple[int, int]  # height and width, as attacked
    digest: str

    @property
    def name(self) -> str:
        return self.example.name


@dataclass(frozen=True)
class Plan:
    model: ImageModel
    settings: AttackSettings
    native: bool
    items: tuple[Item, ...]
    skipped: tuple[str, ...]
    split: str | None = None
    notices: tuple[Notice, ...] = ()  # on how the set was read
    kept: int = 0  # the items numbered below this keep their perturbation, to be shown or saved
    goal: int | None = None  # a class to reach, in place of any wrong one

    @property
    def resolution(self) -> str:
        sizes = {item.size for item in self.items}
        height, width = next(iter(sizes))
        size = f"{width} × {height} px" if len(sizes) == 1 else "several sizes"
        return f"{size}, the {'images’' if self.native else 'model’s'} own resolution"

    def image(self, item: Item) -> Image.Image:
        return to_image(item.example.open())

    def pixels(self, item: Item) -> Tensor:
        return attacked_pixels(self.model, item.example.open(), native=self.native)

    @property
    def defence(self) -> Defence | None:
        return parse_defence(self.settings.defence) if self.settings.defence else None

    @property
    def random(self) -> bool:
        """Whether the model or its defence answers differently from one pass to the next."""
        return self.model.random or bool(self.defence and self.defence.kind.random)

    def runner(self) -> Runner:
        """Its rows are the places of the items."""
        images = LabelledImages(
            load=lambda row: self.pixels(self.items[row]),
            classes=[item.target for item in self.items],
            sizes=[item.size for item in self.items],
            seeds=[item.number for item in self.items],
            kept=sum(item.number < self.kept for item in self.items),
        )
        return Runner(self.model, images, defence=self.defence, target=self.goal)


def is_native(
    model: ImageModel, sizes: Sequence[tuple[int, int]], resolution: Resolution | None
) -> bool:
    """By default, images that are all smaller than the model's input are attacked as they are."""
    height, width = own = model.preprocess.size
    small = all(size[0] <= height and size[1] <= width and size != own for size in sizes)
    return resolution == "native" or (resolution is None and small)


def attacked_pixels(model: ImageModel, image: Picture, *, native: bool) -> Tensor:
    return to_pixels(image, model.preprocess.channels) if native else model.preprocess.view(image)


def check_attackable(model: ImageModel) -> None:
    model.require_labels()
    model.require_gradients()
    if len(model.labels) < 2:
        raise InputError("An attack needs at least two classes, so that the model can be wrong.")


def plan_attack(model: ImageModel, data: LabelledSet, settings: AttackSettings) -> Plan:
    model = for_classes(model, data)
    check_attackable(model)
    outputs, reader = outputs_of(model, data), Reader(data)
    items = [
        Item(number, example, outputs[example.label], size_of(image), digest_of(image))
        for number, (example, image) in enumerate(reader)
    ]
    native = is_native(model, [item.size for item in items], settings.resolution)
    if not native:
        items = [replace(item, size=model.preprocess.size) for item in items]
    return Plan(model, settings, native, tuple(items), reader.skipped, data.split, data.notices)


def plan_photo(
    model: ImageModel, photo: Picture, settings: AttackSettings, goal: int | None = None
) -> Plan:
    """An attack on the model's own answer or, with a `goal`, towards that class."""
    check_attackable(model)
    native = is_native(model, [size_of(photo)], None)
    clean = attacked_pixels(model, photo, native=native)[None]
    answer = int(answers_to(model, clean))
    example = DatasetExample("0", model.answers[answer], [(photo, answer)])
    item = Item(0, example, answer, size_of(clean[0]), digest_of(photo))
    return Plan(model, settings, native, (item,), (), kept=1, goal=goal)
