"""Matching a set's classes to a model's outputs."""

from collections.abc import Sequence
from contextlib import suppress

from vitdemo.caller import CALLER, setting
from vitdemo.data.labelled import LabelledSet
from vitdemo.errors import InputError, some_of
from vitdemo.models.base import ImageModel
from vitdemo.models.classifier import Classifier
from vitdemo.models.labels import class_index, has_no_names, readable
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import About, Notice


def for_classes(model: ImageModel, data: LabelledSet) -> ImageModel:
    """A zero-shot model takes the set's class names as its labels, as does one without names."""
    if data.doubt and not set(map(readable, data.classes)) & set(map(readable, model.labels)):
        raise InputError(f"{data.doubt} If not, name the classes with {setting('labels')}.")
    if _has_only_numbers(data):
        return model
    if isinstance(model, ZeroShot):
        return model if model.labels else model.with_labels(tuple(map(readable, data.classes)))
    count = len(model.labels)
    if not isinstance(model, Classifier) or not has_no_names(model):
        if _shares_no_name(model, data):
            notice = "The dataset's class names are not the model's, so its numbers are used."
            return model.with_notice(Notice(About.LABELS, notice))
        return model
    if not data.numbered and all(name.isdecimal() and int(name) < count for name in data.classes):
        notice = "The model names no classes, so class 2 is taken to be its output 2."
        if sorted(data.classes) != sorted(data.classes, key=int) and len(data.classes) == count:
            other = as_labels(sorted(data.classes))
            notice += f" ImageFolder sorts 10 before 2. For that order, give {other}."
        return model.with_notice(Notice(About.LABELS, notice))
    if len(data.classes) != count:
        raise InputError(
            f"{model.name} has {count} outputs without names, and the set has {len(data.classes)} "
            f"classes. Name the outputs in their order with {setting('labels')}."
        )
    order = some_of((f"{index} {name}" for index, name in enumerate(data.classes)), 30)
    whose = "the dataset's" if data.numbered else "their sorted"
    assumed = f"The model names no classes, so {whose} order is assumed: {order}."
    named = model.with_labels(data.classes)
    return named.with_notice(
        Notice(About.LABELS, f"{assumed} Give {setting('labels')} to change it.")
    )


def as_labels(names: Sequence[str]) -> str:
    """How to name the outputs so, where the user is."""
    if len(text := ",".join(names)) > 400 or any("," in name for name in names):
        return f"{setting('labels')} a file with these, one to a line: {some_of(names, 12)}"
    return f'{setting("labels")}{"" if CALLER.get() == "python" else " "}"{text}"'


def outputs_of(model: ImageModel, data: LabelledSet) -> dict[str, int]:
    """The model's output for each class that has images."""
    model.require_labels()
    if _has_only_numbers(data) and len(data.classes) > len(model.labels):
        outputs = f"{model.name} has only the outputs 0 to {len(model.labels) - 1}"
        raise InputError(f"The labels go up to {data.classes[-1]}, and {outputs}.")
    from_the_set = isinstance(model, ZeroShot) and model.labels == tuple(
        map(readable, data.classes)
    )
    if from_the_set or _has_only_numbers(data) or _shares_no_name(model, data):
        return {name: index for index, name in enumerate(data.classes)}
    present = sorted({example.label for example in data.examples})
    return {name: class_index(model, name) for name in present}


def _has_only_numbers(data: LabelledSet) -> bool:
    """Such labels are outputs as they stand, even for a model whose classes are called 1, 2, 3."""
    return data.numbered and data.classes == tuple(map(str, range(len(data.classes))))


def _shares_no_name(model: ImageModel, data: LabelledSet) -> bool:
    """Whether a dataset has the model's classes under other names, as MNIST's "0 - zero" is."""
    if not data.numbered or len(data.classes) != len(model.labels):
        return False
    for name in data.classes:
        with suppress(InputError):
            class_index(model, name)
            return False
    return True
