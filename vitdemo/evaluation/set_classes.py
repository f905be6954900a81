"""Making a set fit to be scored, where its classes are not quite a model's."""

from collections import Counter
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from vitdemo.data.labelled import LabelledSet
from vitdemo.data.names import folded
from vitdemo.data.reader import Reader
from vitdemo.errors import some_of
from vitdemo.evaluation.class_order import is_far_better
from vitdemo.models.base import ImageModel
from vitdemo.models.classes import known_outputs
from vitdemo.models.hardware import answers_to
from vitdemo.models.labels import class_index, readable
from vitdemo.notices import About, Notice

PROBED = 32  # images, to measure where the labels start counting
MISSPELLED = 0.75  # difflib's likeness
SPELL_CHECKED = 20  # classes


def shared_classes(data: LabelledSet, *models: ImageModel) -> LabelledSet:
    """Without the images of classes that one of the models lacks. It says which those are.

    The models have been through `for_classes`.
    """
    for model in models:
        data = numbered_from_zero(data, model)
    for model in models:
        data = _without_unknown(data, model)
    return data


def numbered_from_zero(data: LabelledSet, model: ImageModel) -> LabelledSet:
    """Some lists count their classes from 1. The model's answers on a few images show that."""
    names, count = {example.label for example in data.examples}, len(model.labels)
    are_numbers = all(name.isdecimal() and len(name) < 10 for name in names)
    if not are_numbers or not names.isdisjoint(model.labels):
        return data
    highest = count - 1 if data.root is None else count  # in memory, a number is an output's
    if not all(1 <= int(name) <= highest for name in names):
        return data
    probed = [
        (int(example.label), int(answers_to(model, model.view(image))))
        for example, image in Reader(data.sample(PROBED))
    ]
    labels, answers = np.array(probed).T
    from_one, from_zero = answers == labels - 1, answers == labels
    if not is_far_better(from_one, from_zero):
        return data
    sentence = (
        f"The labels count from 1, so 1 was taken from each. Read so, {model.name} is right on "
        f"{from_one.sum()} of {len(probed)} trial images, and otherwise on {from_zero.sum()}."
    )
    lowered = data.only(replace(each, label=str(int(each.label) - 1)) for each in data.examples)
    lowered = replace(lowered, classes=tuple(map(str, range(count))), numbered=True)
    return lowered.with_notice(Notice(About.DOUBT, sentence))


def _without_unknown(data: LabelledSet, model: ImageModel) -> LabelledSet:
    outputs, counts = known_outputs(model, data), Counter(each.label for each in data.examples)
    if not (unknown := sorted(counts.keys() - outputs.keys())):
        return data
    shared = len(counts) - len(unknown)
    if mistakes := _likely_mistakes(unknown, model, outputs) if shared > 1 else unknown:
        class_index(model, mistakes[0])  # raises, with the names that come closest
    kept = data.only(example for example in data.examples if example.label in outputs)
    sentence = (
        f"{model.name} lacks {len(unknown):,} of the set's {len(counts):,} classes: "
        f"{some_of(unknown)}. So {len(data) - len(kept):,} of {len(data):,} images are left out, "
        f"and the score is on the {shared:,} shared classes."
    )
    kept = replace(kept, unknown_classes=(*data.unknown_classes, *unknown))
    return kept.with_notice(Notice(About.LEFT_OUT, sentence))


def _likely_mistakes(unknown: list[str], model: ImageModel, outputs: dict[str, int]) -> list[str]:
    """Numbers past the last output, and names that are spelled like a class which the set lacks."""
    used = set(outputs.values())
    unused = [_spelling(label) for index, label in enumerate(model.labels) if index not in used]
    return [
        name
        for name in unknown[:SPELL_CHECKED]
        if name.isdecimal() or get_close_matches(_spelling(name), unused, 1, MISSPELLED)
    ]


def _spelling(name: str) -> str:
    return folded(readable(name))
