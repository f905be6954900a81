"""How a folder holds a labelled set: which of its parts are splits, classes, and lists."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from vitdemo.caller import CALLER
from vitdemo.data.archive import is_system_file
from vitdemo.data.images import SUFFIXES
from vitdemo.data.listings import LIST_SUFFIXES
from vitdemo.data.places import AS_CLASSES, SPLIT_CALLED, split_in, subfolders, words_in
from vitdemo.errors import InputError, some_of

# Words in the names of folders that are no classes, and of lists that hold no labels.
POOLS = {"images", "image", "imgs", "img", "data", "photos", "unknown", "upload", "jpeg"}
UNLABELLED = {"unlabeled", "unlabelled", "pred", "predict", "prediction", "inference", "extra"}
NO_LABELS = {
    "submission",
    "readme",
    "license",
    "licence",
    "words",
    "wnids",
    "boxes",
    "notes",
    "info",
}


@dataclass(frozen=True)
class Part:
    """Class folders under `folder`, or with a `listing` the images that it names there."""

    folder: Path
    listing: Path | None = None
    within: str | None = None  # the folder of this split inside each class's


@dataclass
class Layout:
    parts: dict[str | None, Part] = field(default_factory=dict)
    unlabelled: dict[str, str] = field(default_factory=dict)  # a split's name, and its folder's
    unused: list[str] = field(default_factory=list)
    question: str | None = None  # what to ask, where its classes may be splits


def layout_of(root: Path) -> Layout:
    root = _unwrapped(root)
    folders = [folder for folder in subfolders(root) if has_images(folder)]
    if (by_split := _split_folders(folders)).parts:
        return by_split
    are_heaps = all(_is_no_class(each) or "images" in words_in(each.name) for each in folders)
    if are_heaps or len(folders) < 2:
        if lists := _lists(root, wanted=are_heaps):
            return _from_lists(root, lists)
        if len({split_in(folder.name) for folder in folders} - {None}) > 1:
            names = some_of(f"{folder.name}/" for folder in folders)
            raise InputError(
                f"{names} hold no class folders and no list, so the images have no labels."
            )
    if layout := _split_inside(root, folders):
        return layout
    return Layout({None: Part(root)}, question=_question(root, folders))


def loose_images(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if not is_system_file(file.name))
    return sorted(file for file in files if file.suffix.lower() in SUFFIXES and file.is_file())


def _split_folders(folders: list[Path]) -> Layout:
    """A lone `train` among classes is a class too, even if it has folders of its own."""
    layout = Layout()
    for folder in sorted(folders, key=lambda folder: folder.name.lower() not in SPLIT_CALLED):
        split = split_in(folder.name)
        part = _labelled(_unwrapped(folder, freely=True)) if split else None
        if split and part and split not in layout.parts:
            layout.parts[split] = part
        elif split and not part:
            layout.unlabelled[split] = folder.name
        else:
            layout.unused.append(folder.name)
    classes = [f for f in folders if loose_images(f) and not _is_no_class(f)]
    return Layout() if classes and len(layout.parts) < 2 else layout


def _labelled(folder: Path) -> Part | None:
    classes = subfolders(folder)
    has_classes = len(classes) > 1 or (classes and not _is_no_class(classes[0]))
    lists = _lists(folder, wanted=not has_classes) if len(classes) < 2 else []
    if len(lists) > 1:
        raise _which(folder, lists)
    return Part(folder, lists[0]) if lists else Part(folder) if has_classes else None


def _from_lists(root: Path, lists: list[Path]) -> Layout:
    by_split = {split_in(file.stem): file for file in lists}
    if len(lists) == 1:
        return Layout({split_in(lists[0].stem): Part(root, lists[0])})
    by_split.pop(None, None)
    if not by_split or len(by_split) < sum(bool(split_in(file.stem)) for file in lists):
        raise _which(root, lists)
    unused = [file.name for file in lists if file not in by_split.values()]
    return Layout({split: Part(root, file) for split, file in by_split.items()}, unused=unused)


def _split_inside(root: Path, folders: list[Path]) -> Layout | None:
    """As in cat/train/ and cat/test/."""
    inner = {inside.name for folder in folders for inside in subfolders(folder)}
    parts: dict[str | None, Part] = {
        SPLIT_CALLED.get(n.lower()): Part(root, within=n) for n in inner
    }
    is_clear = None not in parts and 1 < len(parts) == len(inner)
    return Layout(parts) if is_clear and not any(map(loose_images, folders)) else None


def _question(root: Path, folders: list[Path]) -> str | None:
    inner = Counter(inside.name for folder in folders for inside in subfolders(folder))
    shared = [name for name, count in inner.items() if count == len(folders)]
    if len(shared) < 2 or any(map(loose_images, folders)):
        return None
    question = (
        f"{some_of(folder.name for folder in folders)} may be splits and not classes, as each "
        f"holds {some_of(sorted(shared), 3)}. If they are splits, call them train, val and test"
    )
    if CALLER.get() == "page":
        return f"{question}. If they are classes, put their images straight into them."
    return (
        f'{question}, or give one, as in "{root.name}/{folders[-1].name}". If they are classes, '
        f'add #{AS_CLASSES} to the path, as in "{root.name}#{AS_CLASSES}".'
    )


def _unwrapped(folder: Path, *, freely: bool = False) -> Path:
    """Unzipping leaves seg_train/seg_train/. A lone class with folders of its own stays, though."""
    while len(inside := subfolders(folder)) == 1 and not (loose_images(folder) or _lists(folder)):
        deeper = subfolders(inside[0])
        wraps = inside[0].name == folder.name or any(split_in(each.name) for each in deeper)
        if not (wraps or (freely and deeper and _is_no_class(inside[0]))) or not (deeper or freely):
            break
        folder = inside[0]
    return folder


def _lists(folder: Path, *, wanted: bool = False) -> list[Path]:
    """A .txt or .json counts only where a list is `wanted`, since most are something else."""
    files = [file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in LIST_SUFFIXES]
    files = [file for file in files if not NO_LABELS & set(words_in(file.stem))]
    tables = [file for file in files if file.suffix.lower() not in (".txt", ".json")]
    return tables or (files if wanted else [])


def _which(folder: Path, lists: list[Path]) -> InputError:
    names = some_of(file.name for file in lists)
    return InputError(f"{folder.name} has several lists: {names}. Give the one with the labels.")


def _is_no_class(folder: Path) -> bool:
    words = set(words_in(folder.name))
    return bool(words) and words <= POOLS | UNLABELLED | SPLIT_CALLED.keys() | {"seg", "set"}


def has_images(folder: Path) -> bool:
    return any(path.suffix.lower() in SUFFIXES for path in folder.rglob("[!.]*"))
