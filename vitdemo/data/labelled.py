"""Labelled sets: class folders, a list of file and label, or Parquet; maybe in splits or zipped."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from PIL import Image

from vitdemo.data.depth import SharedRange
from vitdemo.data.images import Picture, open_image
from vitdemo.data.layouts import Layout, Part, has_images, layout_of, loose_images
from vitdemo.data.listings import LIST_SUFFIXES, Listed, Unlabelled, read_listing
from vitdemo.data.names import composed, folded, printable
from vitdemo.data.parquet import ParquetTable, deep_values_of_tables, parquet_files
from vitdemo.data.places import (
    AS_CLASSES,
    SPLIT_CALLED,
    SPLIT_NAMES,
    ImageIndex,
    images_under,
    locate,
    range_under,
    subfolders,
    with_columns,
)
from vitdemo.data.records import Label, as_label, classes_of
from vitdemo.data.sampling import proportional_order
from vitdemo.data.tables import plain_header
from vitdemo.errors import InputError, some_of
from vitdemo.notices import About, Notice

SAVED_DATASET = ("dataset_dict.json", "data-00000-of-00001.arrow")


@dataclass(frozen=True, slots=True)
class Example:
    name: str  # its path below the set's root, or its place among the tensors
    label: str

    def open(self) -> Picture:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class FileExample(Example):
    path: Path
    among: SharedRange | None = field(default=None, compare=False, repr=False)

    def open(self) -> Image.Image:
        return open_image(self.path, among=self.among)


@dataclass(frozen=True)
class LabelledSet:
    root: Path | None  # None for a set in memory
    classes: tuple[str, ...]
    examples: tuple[Example, ...]
    missing: tuple[str, ...] = ()  # listed in a CSV, but not found
    numbered: bool = False  # its labels came as numbers, which are indices into `classes`
    unlabelled: tuple[str, ...] = ()  # images that have no one label, and why
    split: str | None = None
    own_notices: tuple[Notice, ...] = ()  # on how it was read, and on what parts of it were not
    unknown_classes: tuple[str, ...] = ()  # their images were dropped, as a model lacks them
    question: str | None = None  # what `check_classes` asks, where its classes may be splits
    # A list's other columns, by image.
    facts: Mapping[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)
    # Its lists and images, which no output may replace. A sample keeps them all.
    files: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    pixel_range: SharedRange = field(default_factory=SharedRange, compare=False, repr=False)

    @property
    def notices(self) -> tuple[Notice, ...]:
        """Ask once the images have been read: only then is their range known."""
        return self.own_notices + self.pixel_range.notices

    def with_notice(self, *notices: Notice) -> Self:
        return replace(self, own_notices=self.own_notices + notices)

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.missing + self.unlabelled

    def __len__(self) -> int:
        return len(self.examples)

    def named(self, name: str) -> Example:
        if not (example := self._by_name.get(name) or self._by_name.get(composed(name))):
            raise InputError(f"The set has no image {name}.")
        return example

    @cached_property
    def _by_name(self) -> dict[str, Example]:
        in_one_form = {composed(example.name): example for example in self.examples}
        return in_one_form | {example.name: example for example in self.examples}

    def only(self, examples: Iterable[Example]) -> Self:
        return replace(self, examples=tuple(examples))

    def shuffled(self, seed: int = 0) -> Self:
        """In an order whose first n examples are those of `sample(n)`, for every n."""
        order = proportional_order([example.label for example in self.examples], seed)
        return self.only(self.examples[index] for index in order)

    def sample(self, limit: int | None, *, seed: int = 0, keep_classes: bool = False) -> Self:
        """At most `limit` examples, in their order, with the proportions of the set's classes.

        With `keep_classes`, each class gets one example before any gets two. That suits training,
        and would bias a score.
        """
        if limit is None or limit >= len(self):
            return self
        drawn = self.shuffled(seed).examples
        if keep_classes:
            firsts = {example.label: example for example in reversed(drawn)}
            drawn = tuple(sorted(drawn, key=lambda example: firsts[example.label] is not example))
        chosen = set(drawn[:limit])
        return self.only(example for example in self.examples if example in chosen)

    def check_classes(self, known: Iterable[str] = ()) -> None:
        """Refuses classes that may be splits, unless a model's `known` labels name one of them."""
        names = set(map(plain_header, self.classes))
        if self.question and names.isdisjoint(map(plain_header, known)):
            raise InputError(self.question)


Splits = dict[str | None, Callable[[], LabelledSet]]


def open_set(source: str | Path, split: str | None = None) -> LabelledSet:
    splits = splits_of(source)
    return splits[chosen_split(source, splits, split)]()


def chosen_split(source: str | Path, splits: Iterable[str | None], split: str | None) -> str | None:
    """Of several splits the default is test, then val, then train."""
    names = list(splits)
    if split is not None and split not in names:
        has = "it is not divided into splits" if None in names else f"it has {some_of(names)}"
        raise InputError(f"{Path(source).name} has no {split} split: {has}.")
    return split or names[-1]


def splits_of(source: str | Path, scratch: Path | None = None) -> Splits:
    """What opens each split. An undivided set stands under None."""
    root = locate(source, scratch)
    columns = with_columns(source)[1]
    are_classes = columns == (AS_CLASSES,)
    columns = () if are_classes else columns
    if (tables := parquet_files(root)) and not (root.is_dir() and has_images(root)):
        return _from_parquet(tables, columns, scratch)
    if root.is_dir() and any((root / name).exists() for name in SAVED_DATASET):
        raise InputError(
            f"{root.name} is in the Arrow format of `datasets`. Give what load_from_disk returns "
            "to vitdemo in Python, or save it with to_parquet."
        )
    if root.is_file() and root.suffix.lower() not in LIST_SUFFIXES:
        raise InputError(f"{root.name} is not a set. Give class folders, a zip, CSV or Parquet.")

    layout = Layout({None: Part(root.parent, root)}) if root.is_file() else layout_of(root)
    among = range_under(part.folder for part in layout.parts.values())
    splits: Splits = {}
    for split, part in layout.parts.items():
        try:
            if part.listing:
                splits |= _from_list(part, split, columns, among, layout.unlabelled)
            else:
                splits[split] = partial(_from_folders, part, among)
        except Unlabelled:
            if len(layout.parts) == 1:
                raise
            layout.unlabelled[split or ""] = (part.listing or part.folder).name
    if not splits:
        raise Unlabelled(f"{some_of(layout.unlabelled.values())} hold no labels.")

    def opened(split: str | None) -> LabelledSet:
        data, parts = splits[split](), layout.parts.values()
        if layout.unused:
            data = data.with_notice(Notice(About.LEFT_OUT, f"Not used: {some_of(layout.unused)}."))
        is_divided = root.is_dir() and all(part.folder != root for part in parts)
        beside = loose_images(root) if is_divided else []
        return replace(
            data,
            question=None if are_classes else layout.question,
            files=(*data.files, *(part.listing for part in parts if part.listing)),
            unlabelled=(*data.unlabelled, *(f"{file.name} lies in no split" for file in beside)),
        )

    return labelled_splits({split: partial(opened, split) for split in splits}, layout.unlabelled)


def labelled_splits(splits: Splits, unlabelled: Mapping[str, str]) -> Splits:
    """In their usual order. A set names the `unlabelled` splits that would have come first."""
    order = list(SPLIT_NAMES)

    def opened(split: str | None) -> LabelledSet:
        data = replace(splits[split](), split=split)
        preferred = order[order.index(split or "test") :]
        bare = [unlabelled[each] for each in preferred if each in unlabelled and each not in splits]
        if bare:
            reason = f"{some_of(bare)} has no labels, so this is the {split} split."
            return data.with_notice(Notice(About.LEFT_OUT, reason))
        return data

    return {split: partial(opened, split) for split in (*order, None) if split in splits}


def numbered_set(
    labels: Sequence[Label],
    names: Sequence[str],
    example: Callable[[int, str], Example],
    among: SharedRange,
) -> LabelledSet:
    """A set of rows. `example` makes one from its row's number and its class."""
    classes, numbered = classes_of(labels, names)
    examples = tuple(
        example(row, classes[label] if isinstance(label, int) else label)
        for row, label in enumerate(labels)
        if label is not None
    )
    unlabelled = tuple(f"Item {row} has no label" for row, own in enumerate(labels) if own is None)
    return LabelledSet(
        None, classes, examples, numbered=numbered, unlabelled=unlabelled, pixel_range=among
    )


def _from_parquet(
    files: dict[str | None, list[Path]], columns: tuple[str, ...], scratch: Path | None
) -> Splits:
    image, label = columns or (None, None)
    tables = {split: ParquetTable(own, scratch, image) for split, own in files.items()}
    fields = {split: table.label_column(label) for split, table in tables.items()}
    labels = {s: list(map(as_label, tables[s].column(name))) for s, name in fields.items() if name}
    labels = {split: own for split, own in labels.items() if set(own) - {None}}
    unlabelled = {str(split): own[0].name for split, own in files.items() if split not in labels}
    if not labels:
        raise Unlabelled(f"The Parquet files hold no labels: {some_of(unlabelled.values())}.")
    among = SharedRange(partial(deep_values_of_tables, tuple(tables.values())))

    def opened(split: str | None) -> LabelledSet:
        paths, names = tables[split].images(), tables[split].class_names(fields[split] or "")

        def example(row: int, label: str) -> Example:
            return FileExample(paths[row].name, label, paths[row], among)

        data = numbered_set(labels[split], names, example, among)
        return replace(data, root=paths[0].parent, files=tuple(files[split]))

    return labelled_splits({split: partial(opened, split) for split in labels}, unlabelled)


def _from_folders(part: Part, among: SharedRange) -> LabelledSet:
    root, folders = part.folder, subfolders(part.folder)
    labels = {path: f.name for f in folders for path in images_under(f / (part.within or ""))}
    loose = tuple(f"{file.name} lies in no class folder" for file in loose_images(root))
    if not labels:
        remedy = "Put in a folder for each class"
        if loose:
            remedy = "Its images lie in one heap. Sort them into a folder for each class"
        raise InputError(
            f"{root.name} has no class folders with images. {remedy}, as in cat/1.jpg."
        )
    data = _ordered(root, [folder.name for folder in folders], labels, among)
    return replace(data, unlabelled=loose)


def _from_list(
    part: Part,
    split: str | None,
    columns: tuple[str, ...],
    among: SharedRange,
    unlabelled: dict[str, str],
) -> Splits:
    """A split of the list that has no labels is added to `unlabelled`."""
    assert part.listing
    table, images = part.listing, ImageIndex(part.folder)
    rows, notices = read_listing(table, images, columns)
    if unknown := sorted({row.split.lower() for row in rows} - {"", *SPLIT_CALLED}):
        raise InputError(
            f"{table.name} has splits other than train, val, test: {some_of(unknown)}."
        )
    if not any(row.labels for row in rows):
        raise Unlabelled(f"{table.name} holds no labels.")
    single = [row.labels[0] for row in reversed(rows) if len(row.labels) == 1]
    spellings = {folded(label): label for label in single}
    by_split = defaultdict(list)
    for row in rows:
        by_split[SPLIT_CALLED.get(row.split.lower(), split)].append(row)
    for name, own in list(by_split.items()):
        if not any(row.labels for row in own):
            unlabelled[str(name)] = str(name)
            del by_split[name]

    def opened(split: str | None) -> LabelledSet:
        data = _listed(table, images, spellings, by_split[split], split, among)
        return data.with_notice(*notices)

    return {split: partial(opened, split) for split in by_split}


def _listed(
    table: Path,
    images: ImageIndex,
    spellings: dict[str, str],
    rows: list[Listed],
    split: str | None,
    among: SharedRange,
) -> LabelledSet:
    labels: dict[Path, str] = {}
    missing, unlabelled, facts = [], [], {}
    for row in rows:
        if len(row.labels) != 1:
            unlabelled.append(f"{row.file} has {'several labels' if row.labels else 'no label'}")
        elif (path := images.find(row.file, split)) is None:
            missing.append(f"{row.file} is not found")
        elif labels.setdefault(path, label := spellings[folded(row.labels[0])]) != label:
            raise InputError(f'{table.name} calls {row.file} both "{labels[path]}" and "{label}".')
        elif row.facts:
            facts[printable(path.relative_to(images.root).as_posix())] = row.facts
    if missing and not labels:
        raise InputError(
            f"The images of {table.name} have to lie in or below its folder: {missing[0]}."
        )
    if not labels:
        raise InputError(f"No image in {table.name} has exactly one label: {unlabelled[0]}.")
    data = _ordered(images.root, sorted(spellings.values()), labels, among)
    return replace(data, missing=tuple(missing), unlabelled=tuple(unlabelled), facts=facts)


def _ordered(
    root: Path, classes: list[str], labels: dict[Path, str], among: SharedRange
) -> LabelledSet:
    paths = sorted(labels, key=lambda path: (path.name, path))
    spelled = {name: composed(printable(name)) for name in classes}
    examples = tuple(
        FileExample(printable(p.relative_to(root).as_posix()), spelled[labels[p]], p, among)
        for p in paths
    )
    names = tuple(dict.fromkeys(spelled.values()))
    return LabelledSet(root, names, examples, files=tuple(paths), pixel_range=among)
