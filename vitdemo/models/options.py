"""What the user says about a model, where its files do not.

Each option is declared here alone. The keywords of the verbs, of `load` and of `wrap`, the flags
and the page's boxes are all made from it. It imports nothing heavy, as `--help` lists them.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict, get_type_hints

from vitdemo.caller import box_name, setting
from vitdemo.data.label_lists import SUFFIXES, read_labels, split_labels
from vitdemo.errors import InputError, check_choice, check_range

PerChannel = float | Sequence[float] | str
Size = int | tuple[int, int] | str
Labels = str | Path | Sequence[str] | Mapping[int, str] | Mapping[str, int]
SIZES = range(8, 2049)
DEFAULT_TEMPLATE = "a photo of a {}."


def _as_list(given: Any, separators: str) -> list[Any]:
    """The parts of what was typed or pasted from code, or of a number, a sequence or an array."""
    if isinstance(given, str):
        return [part for part in re.split(separators, given.strip("[]() ")) if part]
    values = given.flatten().tolist() if hasattr(given, "flatten") else given
    return list(values) if isinstance(values, Sequence) else [values]


def _per_channel(name: str, given: PerChannel) -> tuple[float, ...]:
    try:
        values = tuple(map(float, _as_list(given, r"[\s,;]+")))
    except (ValueError, TypeError) as error:
        raise InputError(f'"{given}" is not one or three numbers, as in "0.5,0.5,0.5".') from error
    if len(values) not in (1, 3) or not all(0 <= value <= 1 for value in values):
        raise InputError(f'The {name} is one or three numbers from 0 to 1, as in "0.5".')
    if name == "std" and not all(values):
        raise InputError("A std cannot be 0.")
    return values


def _height_and_width(name: str, given: Size) -> tuple[int, int]:
    parts = _as_list(given, r"\s*[x×X,]\s*")
    if len(parts) not in (1, 2) or not all(re.fullmatch(r"\d{1,9}", str(part)) for part in parts):
        forms = 'as in "224", or a height and a width, as in "256x128"'
        raise InputError(f'The {name} is a whole number of pixels, {forms}, and not "{given}".')
    if any(int(part) not in SIZES for part in parts):
        raise InputError(f"The {name} must be from {SIZES[0]} to {SIZES[-1]} px.")
    return int(parts[0]), int(parts[-1])


def _share(name: str, given: float | str) -> float:
    try:
        share = float(given)
    except (ValueError, TypeError) as error:
        raise InputError(f'{setting(name)} is a share, as in 0.875, and not "{given}".') from error
    check_range(name, share, 0.1, 1)
    return share


def _one_of(*choices: str) -> Callable[[str, str], str]:
    def read(name: str, given: str) -> str:
        check_choice(name, given, choices)
        return given

    return read


def _labels(name: str, given: Labels) -> tuple[str, ...]:
    if file := _file_of(given):
        return read_labels(file)
    if isinstance(given, str):
        return split_labels(given)
    if isinstance(given, Mapping):
        return _by_number(given)
    if isinstance(given, set | frozenset) or not isinstance(given, Iterable):
        raise InputError(f'Give the {name} as a list, in their order, as in ["cat", "dog"].')
    return tuple(map(str, given))


def _file_of(labels: Labels | None) -> Path | None:
    is_file = isinstance(labels, str) and labels.lower().endswith(SUFFIXES)
    return Path(str(labels)).expanduser() if is_file or isinstance(labels, Path) else None


def _by_number(labels: Mapping[Any, Any]) -> tuple[str, ...]:
    """From `class_to_idx`, or from `id2label`."""
    numbers = [str(number) for number in range(len(labels))]
    name_first = {
        str(number): name for name, number in labels.items() if not isinstance(number, str)
    }
    number_first = {str(number): name for number, name in labels.items()}
    for names in (name_first, number_first):
        if names.keys() == set(numbers):
            return tuple(str(names[number]) for number in numbers)
    raise InputError(f"A mapping has to number its labels from 0 to {len(labels) - 1}, each once.")


def _templates(_name: str, given: str | Sequence[str]) -> tuple[str, ...] | None:
    return (given,) if isinstance(given, str) else tuple(given) or None


@dataclass(frozen=True)
class Option:
    help: str
    hint: str = ""  # the example in its empty box on the page
    read: Callable[[str, Any], Any] = lambda _, given: str(given)  # checks it, and gives one form
    flag_type: Any = str
    label: str = ""  # of its box

    @property
    def is_switch(self) -> bool:
        return self.flag_type is bool


class WrapKeywords(TypedDict, total=False):
    """The options that a module in memory takes too."""

    mean: Annotated[
        PerChannel | None,
        Option('In [0, 1], as in "0.485,0.456,0.406".', "0.485, 0.456, 0.406", _per_channel),
    ]
    std: Annotated[
        PerChannel | None,
        Option('In [0, 1], as in "0.229,0.224,0.225".', "0.229, 0.224, 0.225", _per_channel),
    ]
    size: Annotated[
        Size | None,
        Option('Of the input, in px: "224" or "256x128".', "224, or 256x128", _height_and_width),
    ]
    resize: Annotated[
        str | None,
        Option("squash, or crop to keep the shape.", "squash or crop", _one_of("squash", "crop")),
    ]
    crop: Annotated[
        float | str | None,
        Option("The share of a side that is kept.", "0.875", _share, flag_type=float),
    ]
    interpolation: Annotated[
        str | None,
        Option(
            "bilinear, bicubic, nearest or lanczos.",
            "bilinear",
            _one_of("bilinear", "bicubic", "nearest", "lanczos"),
        ),
    ]
    multi_label: Annotated[
        bool | None,
        Option(
            "The head has a sigmoid for each label.",
            read=lambda _, given: bool(given) or None,
            flag_type=bool,
        ),
    ]
    device: Annotated[str | None, Option("cpu, cuda or mps. [default: a GPU if any]")]


class ModelKeywords(WrapKeywords, total=False):
    """The options that go with a model's name."""

    arch: Annotated[
        str | None,
        Option(
            "For a file of weights: a name from timm, torchvision or open_clip, or file.py:name.",
            "a name from timm or torchvision",
        ),
    ]
    labels: Annotated[
        Labels | None,
        Option(
            "As in \"cat,dog\", or a file: a zero-shot model's labels, or a classifier's in order.",
            read=_labels,
        ),
    ]
    template: Annotated[
        str | Sequence[str] | None,
        Option(
            f'A zero-shot prompt; may be repeated. [default: "{DEFAULT_TEMPLATE}"]',
            read=_templates,
            flag_type=list[str],
        ),
    ]


OPTIONS: dict[str, Option] = {
    name: replace(annotation.__metadata__[0], label=box_name(name))
    for name, annotation in get_type_hints(ModelKeywords, include_extras=True).items()
}
BOXES = {name: option for name, option in OPTIONS.items() if option.hint or option.is_switch}


@dataclass(frozen=True)
class ModelOptions:
    """The options that were given, checked. Each is an attribute, which is None if not given."""

    given: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        return cls(keywords)

    def __post_init__(self) -> None:
        checked = {}
        for name, value in self.given.items():
            if name not in OPTIONS:
                raise TypeError(f"got an unexpected keyword argument {name!r}")
            if isinstance(value, str) and name in BOXES:  # an empty box gives no option
                value = value.strip() or None
            if value is not None:
                checked[name] = OPTIONS[name].read(name, value)
        given = {name: value for name, value in checked.items() if value is not None}
        object.__setattr__(self, "given", given)

    def __getattr__(self, name: str) -> Any:
        if name not in OPTIONS:
            raise AttributeError(name)
        return self.given.get(name)

    def __hash__(self) -> int:
        return hash(frozenset(self.given.items()))

    def over(self, other: "ModelOptions") -> "ModelOptions":
        return ModelOptions(other.given | self.given)

    def without(self, *names: str) -> "ModelOptions":
        return ModelOptions({name: self.given[name] for name in self.given if name not in names})

    @property
    def code(self) -> tuple[str, str] | None:
        """The file and the name in it, if `arch` is the user's own code."""
        found = re.fullmatch(r"(.+\.py):(.*)", self.arch or "", re.IGNORECASE)
        return (found[1], found[2]) if found else None


NO_OPTIONS = ModelOptions()


def files_among(keywords: Mapping[str, Any]) -> tuple[Path, ...]:
    """The user's files that the options name. No result may replace them."""
    code = ModelOptions.of(arch=keywords.get("arch")).code
    files = (_file_of(keywords.get("labels")), Path(code[0]).expanduser() if code else None)
    return tuple(file for file in files if file)
