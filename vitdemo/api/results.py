"""What every verb's result can do: be read, printed, saved and shown."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from warnings import catch_warnings

from torch import Tensor

from vitdemo.api.record import Record, model_record, record_of
from vitdemo.data.tables import as_csv
from vitdemo.errors import InputError
from vitdemo.evaluation.runs import distinct_names
from vitdemo.models.base import Model
from vitdemo.notices import About, Notice, announce, warnings_among
from vitdemo.storage import check_file, input_paths, write_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = (".png", ".svg", ".pdf")
MISSING_LETTERS = "The font lacks some letters, so they are boxes. Save as .html instead."


@dataclass(frozen=True)
class Result:
    """Its attributes are the keys of the command's JSON, and `print` gives the command's text.

    An attribute that is left out of its `repr` is left out of the JSON too.
    """

    suffixes: ClassVar[tuple[str, ...]] = (".json",)
    model: str
    notices: tuple[Notice, ...] = field(kw_only=True)
    record: Record = field(kw_only=True)
    inputs: tuple[Path, ...] = field(default=(), kw_only=True, repr=False, compare=False)

    @property
    def warnings(self) -> list[Notice]:
        """The notices that bear on how far the numbers can be trusted."""
        return warnings_among(self.notices)

    def to_dict(self) -> dict[str, Any]:
        return as_json(self) | {"warnings": as_json(self.warnings)}

    def save(self, path: str | Path) -> Path:
        """Writes the format that the suffix names. It refuses to replace one of its `inputs`."""
        path = self.check_path(path, self.inputs)
        writers: dict[str, Callable[[], str | bytes]] = {
            ".json": lambda: json.dumps(self.to_dict()),
            ".html": self._page,
            ".htm": self._page,
            ".csv": lambda: f"\ufeff{as_csv(self._table())}",  # without the mark, Excel misreads
            **dict.fromkeys(FIGURES, lambda: self._drawn(path.suffix[1:].lower())),
        }
        content = writers[path.suffix.lower()]()
        write_bytes(path, content.encode(errors="replace") if isinstance(content, str) else content)
        return path

    @classmethod
    def check_path(cls, path: str | Path, inputs: Iterable[object] = ()) -> Path:
        path = Path(path).expanduser()
        if path.is_dir() or path.suffix.lower() not in cls.suffixes:
            raise InputError(f"{path} has to be a file that ends in {', '.join(cls.suffixes)}.")
        return check_file(path, inputs)

    def _message(self) -> object:
        """The view that shows it, for a result that saves as HTML."""
        raise NotImplementedError

    def _table(self) -> Iterable[Iterable[object]]:
        raise NotImplementedError

    def _figure(self) -> "Figure":
        raise NotImplementedError

    def _drawn(self, kind: str) -> bytes:
        from vitdemo.evaluation.figures import DPI

        with catch_warnings(record=True, action="always") as raised:  # one for each letter
            self._figure().savefig(file := BytesIO(), format=kind, dpi=DPI)
        if any("missing from font" in str(each.message) for each in raised):
            announce([Notice(About.LEFT_OUT, MISSING_LETTERS)])
        return file.getvalue()

    def _page(self) -> str:
        from vitdemo.views.standalone import as_page

        return as_page(self._message())

    def _repr_html_(self) -> str | None:
        from vitdemo.views.standalone import as_cell

        return as_cell(self._message(), str(self)) if ".html" in self.suffixes else None


@dataclass(frozen=True)
class OnSet(Result):
    split: str | None
    skipped: int
    skipped_files: tuple[str, ...]

    def headline(self, count: int) -> str:
        return f"{self.model} on {count:,} images{of_split(self.split)}"


def left_out(split: str | None, skipped: tuple[str, ...]) -> dict[str, Any]:
    """The attributes of `OnSet`."""
    return {"split": split, "skipped": len(skipped), "skipped_files": skipped}


def about(
    model: Model, *notices: Notice, inputs: Iterable[object] = (), **settings: Any
) -> dict[str, Any]:
    """The attributes of every result. `notices` join the model's, and `settings` its record.

    `inputs` are all else that it was made from: paths, sets and other models.
    """
    given = [model, *inputs]
    sources = [each.source for each in given if isinstance(each, Model)]
    return {
        "model": model.source or model.name,
        "notices": tuple(dict.fromkeys((*model.notices, *notices))),
        "record": record_of(model, **settings),
        "inputs": input_paths([*given, *sources, settings.get("data")]),
    }


def about_pair(
    models: Sequence[Model], *notices: Notice, inputs: Iterable[object] = (), **settings: Any
) -> dict[str, Any]:
    """`about`, for two models. Each one's notices name it, and the record has both."""
    named = zip(distinct_names(models), models, strict=True)
    of_models = [notice.of(name) for name, model in named for notice in model.notices]
    facts = about(models[0], inputs=[*models, *inputs], **settings)
    facts["record"]["models"] = [model_record(model) for model in models]
    return facts | {"notices": tuple(dict.fromkeys((*of_models, *notices)))}


def of_split(split: str | None) -> str:
    return f" of the {split} split" if split else ""


def as_json(value: Any) -> Any:
    if is_dataclass(value):
        value = {f.name: vars(value)[f.name] for f in fields(value) if f.repr}
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, Notice):
        return str(value)
    if isinstance(value, Tensor):
        return as_json(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JSON has no NaN
    return value


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column aligned left, and the others right."""
    cells = [list(map(str, row)) for row in (header, *rows)]
    first, *rest = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], rest)]) for row in cells)
    return "\n".join(lines)
