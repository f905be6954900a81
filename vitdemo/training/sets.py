"""The labelled sets that a classifier learns from, and the classes that they give it."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from vitdemo.caller import CALLER, setting
from vitdemo.data.labelled import Example, LabelledSet, Splits, chosen_split
from vitdemo.data.reader import skip_warnings
from vitdemo.errors import InputError, some_of
from vitdemo.models.classifier import Classifier
from vitdemo.models.labels import ClassNames, class_names, has_no_names
from vitdemo.notices import About, Notice
from vitdemo.training.store import HELD_OUT_SHARE, MAX_HELD_OUT

FEW = 100  # training images to a class, on average, up to which a set is small


@dataclass(frozen=True)
class TrainingSet:
    name: str
    train: LabelledSet
    val: LabelledSet | None = None

    @property
    def val_examples(self) -> tuple[Example, ...]:
        return self.val.examples if self.val else ()

    @property
    def is_small(self) -> bool:
        return len(self.train) <= FEW * len(self.train.classes)

    @property
    def notices(self) -> list[Notice]:
        parts = [self.train, self.val] if self.val else [self.train]
        unlabelled = tuple(file for part in parts for file in part.unlabelled)
        return [*self.train.notices, *skip_warnings(unlabelled)]

    def with_validation(self, seed: int) -> "TrainingSet":
        """Without a val split, the same share of each class is held out.

        A stored run resumes only with the images that it began with, so this draw never changes.
        """
        if self.val:
            return self
        share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(self.train))
        by_class = _by_class(self.train.examples)
        held_out: list[Example] = []
        for name in self.train.classes:
            if len(examples := by_class[name]) > 1:
                held_out += drawn_in_turn(examples, max(1, round(share * len(examples))), seed)
        if not held_out:
            raise InputError(f"{self.name} needs two images of a class, to hold one out.")
        held = set(held_out)
        rest = (example for example in self.train.examples if example not in held)
        return replace(self, train=self.train.only(rest), val=self.train.only(held_out))

    def sample(self, limit: int | None, seed: int) -> "TrainingSet":
        train = self.train.sample(limit, seed=seed, keep_classes=True)
        return replace(self, train=train, val=self.val and self.val.sample(limit, seed=seed))

    def sample_in_turn(self, limit: int | None, seed: int) -> "TrainingSet":
        """The sample that a run of format 1 began with."""
        train = self.train.only(drawn_in_turn(self.train.examples, limit, seed))
        val = self.val and self.val.only(drawn_in_turn(self.val.examples, limit, seed))
        return replace(self, train=train, val=val)


def training_set(name: str, splits: Splits) -> TrainingSet:
    """The train split, or else the whole set, and any val split."""
    train = splits[chosen_split(name, splits, None if None in splits else "train")]()
    val = splits["val"]() if "val" in splits else None
    if missing := train.missing + (val.missing if val else ()):
        raise InputError(f"Mend or remove these rows: {some_of(missing)}.")
    return TrainingSet(name, train, val)


def drawn_in_turn(examples: Sequence[Example], limit: int | None, seed: int) -> list[Example]:
    """At most `limit` examples, from each class in turn, and in their own order."""
    shuffled = random.Random(seed).sample(examples, len(examples))
    rounds = zip_longest(*_by_class(shuffled).values())
    in_turn = [example for one_round in rounds for example in one_round if example]
    chosen = set(in_turn[:limit])
    return [example for example in examples if example in chosen]


def _by_class(examples: Sequence[Example]) -> dict[str, list[Example]]:
    by_class = defaultdict(list)
    for example in examples:
        by_class[example.label].append(example)
    return by_class


@dataclass(frozen=True)
class Classes:
    labels: tuple[str, ...]  # of the model that is trained
    outputs: dict[str, int]  # by each name that a set uses
    kept: bool = False  # they are the base's, whose head it starts from
    notices: tuple[Notice, ...] = ()


def classes_for(
    sets: Sequence[TrainingSet], base: Classifier | None, *, new_head: bool = False
) -> Classes:
    """The base's classes where it knows all those of the sets, and otherwise the sets' own."""
    for each in sets:
        each.train.check_classes(base.labels if base else ())
    examples = (example for each in sets for example in (*each.train.examples, *each.val_examples))
    present = sorted({example.label for example in examples})
    known = _known_to(base, present) if base and not new_head else {}
    if base and len(known) == len(present):
        return Classes(base.labels, known, kept=True, notices=_on_keeping(base, known))

    classes = _own_classes(sets)
    _check_enough_images(sets, classes)
    if not (base and known):
        return classes
    lacking = some_of(name for name in present if name not in known)
    sentence = f"{base.name} does not know {lacking}, so it gets a new head for the data's classes."
    return replace(classes, notices=(Notice(About.LABELS, sentence),))


def _known_to(base: Classifier, names: Sequence[str]) -> dict[str, int]:
    """A folder called 3 does not mean output 3: only a name says that a class is the same."""
    if not base.labels or base.binary or base.multi_label or has_no_names(base):
        return {}
    index = class_names(base)
    named = (name for name in names if not name.isdecimal() or name in base.labels)
    matches = {name: index.matches(name) for name in named}
    return {name: outputs[0] for name, outputs in matches.items() if len(outputs) == 1}


def _on_keeping(base: Classifier, known: dict[str, int]) -> tuple[Notice, ...]:
    present = len(set(known.values()))
    if present == len(base.labels):
        return ()
    sentence = (
        f"The data has {present:,} of the {len(base.labels):,} classes of {base.name}. "
        "The new model keeps them all."
    )
    if CALLER.get() != "page":
        sentence += f" With {setting('new_head')} it would have only the data's."
    return (Notice(About.LABELS, sentence),)


def _own_classes(sets: Sequence[TrainingSet]) -> Classes:
    """A later set may spell a class differently: "Early blight" is "early_blight"."""
    labels: list[str] = []
    outputs: dict[str, int] = {}
    for each in sets:
        earlier = ClassNames(tuple(labels), ())
        for name in each.train.classes:
            matches = [] if name.isdecimal() and name not in labels else earlier.matches(name)
            outputs[name] = matches[0] if matches else len(labels)
            if not matches:
                labels.append(name)
    return Classes(tuple(labels), outputs)


def _check_enough_images(sets: Sequence[TrainingSet], classes: Classes) -> None:
    names = " and ".join(each.name for each in sets)
    counts = Counter(classes.outputs[e.label] for each in sets for e in each.train.examples)
    if empty := [label for output, label in enumerate(classes.labels) if not counts[output]]:
        raise InputError(f"These classes in {names} have no images to train on: {some_of(empty)}.")
    if len(classes.labels) < 2:
        raise InputError(f'{names} has one class, "{classes.labels[0]}". Training needs two.')
    for each in sets:
        if unknown := sorted({e.label for e in each.val_examples} - classes.outputs.keys()):
            raise InputError(
                f"The val split of {each.name} has classes that training lacks: {some_of(unknown)}."
            )
    without_val = (name for each in sets if not each.val for name in each.train.classes)
    if lone := [name for name in without_val if counts[classes.outputs[name]] < 2]:
        raise InputError(f"A class needs two images, to hold one out. Add to: {some_of(lone)}.")
