"""What every job over a labelled set needs: its images, and its classes as the model's outputs."""

from collections.abc import Iterator, Sequence
from typing import Generic, Protocol, TypeVar

from PIL import Image

from vitdemo.api.models import ModelRef, image_model
from vitdemo.data.captioned import Captioned
from vitdemo.data.images import open_image
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.errors import InputError, some_of
from vitdemo.models.base import ImageModel
from vitdemo.models.labels import class_index, has_no_names, readable
from vitdemo.models.zero_shot import ZeroShot

Item = TypeVar("Item", Example, Captioned, covariant=True)


class _Set(Protocol[Item]):
    @property
    def examples(self) -> Sequence[Item]: ...

    @property
    def missing(self) -> tuple[str, ...]: ...


class Reader(Generic[Item]):
    """Each example with its image. Files that cannot be read are passed over and listed."""

    def __init__(self, data: _Set[Item], *, needs_one: bool = True) -> None:
        self.examples: Sequence[Item] = data.examples
        self.needs_one = needs_one
        self.skipped = data.missing

    def __iter__(self) -> Iterator[tuple[Item, Image.Image]]:
        left = len(self.examples)
        for example in self.examples:
            try:
                yield example, open_image(example.path)
            except InputError as error:
                left -= 1
                self.skipped += (f"{example.path.parent.name}/{str(error).rstrip('.')}",)
        if self.needs_one and not left:
            raise nothing_readable(self.skipped)


def nothing_readable(skipped: tuple[str, ...]) -> InputError:
    return InputError(f"None of the images can be read: {some_of(skipped, 3)}.")


def for_classes(ref: ModelRef, data: LabelledSet) -> ModelRef:
    """A zero-shot model takes the set's class names as its labels, as does one without names."""
    model = image_model(ref)
    if isinstance(model, ZeroShot):
        return ref if ref.labels else ref.labelled(tuple(map(readable, data.classes)))
    if not has_no_names(model):
        return ref
    count = len(model.labels)
    if all(name.isdecimal() and int(name) < count for name in data.classes):
        return ref.noting("The model names no classes, so class 2 is taken to be its output 2.")
    if len(data.classes) != count:
        raise InputError(
            f"{ref.title} has {count} outputs without names, and the set has {len(data.classes)} "
            "classes. Name the outputs in their order with --labels."
        )
    order = some_of((f"{index} {name}" for index, name in enumerate(data.classes)), 30)
    assumed = f"The model names no classes, so their sorted order is assumed: {order}."
    return ref.labelled(data.classes).noting(f"{assumed} Give --labels to change it.")


def outputs_of(model: ImageModel, data: LabelledSet) -> dict[str, int]:
    """The model's output for each class that has images."""
    if isinstance(model, ZeroShot) and model.labels == tuple(map(readable, data.classes)):
        return {name: index for index, name in enumerate(data.classes)}
    present = sorted({example.label for example in data.examples})
    return {name: class_index(model, name) for name in present}


def chance_warnings(accuracy: float, count: int, classes: int) -> list[str]:
    if count >= 20 and accuracy < min(1.5 / classes + 0.02, 1 / classes + 0.1):
        return [f"An accuracy of {accuracy:.1%} is near chance. Do the classes suit this model?"]
    return []


def skip_warnings(skipped: tuple[str, ...]) -> list[str]:
    return [f"Left out: {some_of(skipped)}."] if skipped else []
