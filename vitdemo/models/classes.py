"""Matching a set's classes to a model's outputs."""

from collections.abc import Sequence

from vitdemo.caller import CALLER, setting
from vitdemo.data.labelled import LabelledSet
from vitdemo.errors import InputError, some_of
from vitdemo.models.base import ImageModel
from vitdemo.models.classifier import Classifier
from vitdemo.models.labels import class_index, class_names, has_no_names, readable
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import About, Notice

BY_NUMBER = Notice(
    About.LABELS, "The dataset's class names are not the model's, so its numbers are used."
)
NEARLY_ALL = 0.9
LONGEST_TYPED = 400  # characters. A longer list of labels belongs in a file


def for_classes(model: ImageModel, data: LabelledSet) -> ImageModel:
    """A zero-shot model takes the set's class names as its labels, as does one without names."""
    data.check_classes(model.labels)
    if _has_only_numbers(data):
        return model
    if isinstance(model, ZeroShot):
        return model if model.labels else model.with_labels(_as_words(data.classes))
    if isinstance(model, Classifier) and has_no_names(model):
        return _named_after(model, data)
    return model.with_notice(BY_NUMBER) if _goes_by_numbers(model, data) else model


def _named_after(model: Classifier, data: LabelledSet) -> Classifier:
    """The order is that of torchvision's `ImageFolder`, or of the dataset's own numbers."""
    count = len(model.labels)
    are_outputs = all(name.isdecimal() and int(name) < count for name in data.classes)
    if are_outputs and not data.numbered:
        sentence = "The model names no classes, so class 2 is taken to be its output 2."
        as_text = sorted(data.classes)
        if len(as_text) == count and as_text != sorted(as_text, key=int):
            sentence += (
                f" ImageFolder sorts 10 before 2. For that order, give {as_labels(as_text)}."
            )
        return model.with_notice(Notice(About.LABELS, sentence))

    if len(data.classes) != count:
        raise InputError(
            f"{model.name} has {count} outputs without names, and the set has {len(data.classes)} "
            f"classes. Name the outputs in their order with {setting('labels')}."
        )
    order = some_of((f"{index} {name}" for index, name in enumerate(data.classes)), 30)
    whose = "the dataset's" if data.numbered else "their sorted"
    sentence = (
        f"The model names no classes, so {whose} order is assumed: {order}. "
        f"Give {setting('labels')} to change it."
    )
    return model.with_labels(data.classes).with_notice(Notice(About.LABELS, sentence))


def as_labels(names: Sequence[str]) -> str:
    """The setting that gives the outputs these names, as the user would type it."""
    typed = ",".join(names)
    if len(typed) > LONGEST_TYPED or any("," in name for name in names):
        return f"{setting('labels')} a file with these, one to a line: {some_of(names, 12)}"
    space = "" if CALLER.get() == "python" else " "
    return f'{setting("labels")}{space}"{typed}"'


def outputs_of(model: ImageModel, data: LabelledSet) -> dict[str, int]:
    """The model's output for each class that has images. A class that it lacks is refused."""
    outputs = known_outputs(model, data)
    for name in _present(data):
        if name not in outputs:
            class_index(model, name)  # raises, with the names that come closest
    return outputs


def known_outputs(model: ImageModel, data: LabelledSet) -> dict[str, int]:
    """Like `outputs_of`, but leaves out the classes that the model lacks, unless it lacks all."""
    model.require_labels()
    if _has_only_numbers(data) and len(data.classes) > len(model.labels):
        outputs = f"{model.name} has only the outputs 0 to {len(model.labels) - 1}"
        raise InputError(f"The labels go up to {data.classes[-1]}, and {outputs}.")
    labelled_by_set = isinstance(model, ZeroShot) and model.labels == _as_words(data.classes)
    if labelled_by_set or _has_only_numbers(data) or _goes_by_numbers(model, data):
        return {name: index for index, name in enumerate(data.classes)}

    names, present = class_names(model), _present(data)
    matches = {name: names.matches(name) for name in present}
    ambiguous = [name for name in present if len(matches[name]) > 1]
    if present and (ambiguous or not any(matches.values())):
        class_index(model, (ambiguous or present)[0])  # raises, and says why
    return {name: indices[0] for name, indices in matches.items() if indices}


def _present(data: LabelledSet) -> list[str]:
    return sorted({example.label for example in data.examples})


def _as_words(classes: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(readable, classes))


def _has_only_numbers(data: LabelledSet) -> bool:
    """Such labels are outputs as they stand, even for a model whose classes are called 1, 2, 3."""
    return data.numbered and data.classes == tuple(map(str, range(len(data.classes))))


def _goes_by_numbers(model: ImageModel, data: LabelledSet) -> bool:
    """Whether a dataset has the model's classes in the model's order, but under other names.

    MNIST's "0 - zero" shares no name with a model's "0". ImageNet's lists differ in a few names.
    """
    if not data.numbered or len(data.classes) != len(model.labels):
        return False
    names = class_names(model)
    matches = [names.matches(name) for name in data.classes]
    if all(len(indices) == 1 for indices in matches):
        return False
    in_place = sum(number in indices for number, indices in enumerate(matches))
    return in_place >= NEARLY_ALL * len(matches) or not any(matches)
