"""What every job over a labelled set needs: its images, and its classes as the model's outputs."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from PIL import Image

from vitdemo.data.captioned import Captioned
from vitdemo.data.images import open_image
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.errors import InputError, some_of
from vitdemo.jobs.shelf import ModelRef, image_model
from vitdemo.models.base import ImageModel
from vitdemo.models.labels import class_index, readable
from vitdemo.models.zero_shot import ZeroShot

Item = TypeVar("Item", Example, Captioned)


class Reader(Generic[Item]):
    """Each example with its image. Files that cannot be read are passed over and listed."""

    def __init__(self, examples: Sequence[Item], *, needs_one: bool = True) -> None:
        self.examples: Sequence[Item] = examples
        self.needs_one = needs_one
        self.skipped: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[tuple[Item, Image.Image]]:
        for example in self.examples:
            try:
                yield example, open_image(example.path)
            except InputError as error:
                self.skipped += (f"{example.path.parent.name}/{str(error).rstrip('.')}",)
        if self.needs_one and len(self.skipped) == len(self.examples):
            raise nothing_readable(self.skipped)


def nothing_readable(skipped: tuple[str, ...]) -> InputError:
    return InputError(f"None of the images can be read: {some_of(skipped, 3)}.")


def for_classes(ref: ModelRef, data: LabelledSet) -> ModelRef:
    """A zero-shot model takes the set's class names as its labels."""
    if ref.labels is None and isinstance(image_model(ref), ZeroShot):
        return ref.labelled(tuple(map(readable, data.classes)))
    return ref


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
    return [f"Unreadable, and left out: {some_of(skipped)}."] if skipped else []
