"""Sets as the Hugging Face Hub stores them: Parquet files that hold the images' bytes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from vitdemo.data.depth import Values
from vitdemo.data.images import SUFFIXES, deep_values_of
from vitdemo.data.names import folded
from vitdemo.data.places import split_in, temporary_folder, unpacked_once
from vitdemo.data.records import label_fields
from vitdemo.data.tables import parse_json
from vitdemo.errors import InputError, first_line, some_of
from vitdemo.storage import safe_name

SUFFIX = ".parquet"
BATCH = 64  # rows


def parquet_files(root: Path) -> dict[str | None, list[Path]]:
    """By the split in a file's name or its folder's, as in data/test-00000-of-00001.parquet."""
    if root.is_file():
        return {split_in(root.stem): [root]} if root.suffix.lower() == SUFFIX else {}
    by_split = defaultdict(list)
    for pattern in ("", "[!.]*/", "[!.]*/[!.]*/"):
        for file in sorted(root.glob(f"{pattern}[!.]*{SUFFIX}")):
            by_split[split_in(file.stem) or split_in(file.parent.name)].append(file)
    for files in by_split.values():
        if len(folders := sorted({file.parent.relative_to(root) for file in files})) > 1:
            raise InputError(f"{root.name} holds several sets: {some_of(folders)}. Give one.")
    return dict(by_split)


@dataclass(frozen=True)
class ParquetTable:
    files: Sequence[Path]
    scratch: Path | None = None
    image_header: str | None = None  # by default, the one column of images

    @cached_property
    def _schema(self) -> Any:
        with _opened(self.files[0]) as table:
            return table.schema_arrow

    @property
    def header(self) -> list[str]:
        return self._schema.names

    def column(self, name: str) -> list[Any]:
        values = []
        for file in self.files:
            with _opened(file) as table:
                values += table.read([name])[name].to_pylist()
        return values

    def class_names(self, name: str) -> tuple[str, ...]:
        """Those that the `datasets` library has stored for a column of class numbers."""
        stored = (self._schema.metadata or {}).get(b"huggingface", b"{}")
        features = parse_json(stored, self.files[0].name).get("info", {}).get("features", {})
        return tuple(map(str, features.get(name, {}).get("names", ())))

    @cached_property
    def image_column(self) -> str:
        found = [field.name for field in self._schema if "binary" in str(field.type)]
        if self.image_header and self.image_header in found:
            return self.image_header
        if len(found) == 1 and self.image_header is None:
            return found[0]
        name = self.files[0].name
        if not found:
            raise InputError(f"{name} holds no images' bytes. Save a list of files as CSV.")
        raise InputError(
            f"Which column of {name} holds the images: {some_of(found)}? Name it and the label's "
            f'after the path, as in "{name}#{found[0]},label".'
        )

    def label_column(self, chosen: str | None) -> str | None:
        name = self.files[0].name
        fields = label_fields(self.header, self.image_column) if chosen is None else [chosen]
        if not set(fields) <= set(self.header):
            raise InputError(f'{name} has no column "{chosen}". It has {some_of(self.header, 12)}.')
        if len(fields) > 1:
            raise InputError(
                f"Which column of {name} holds the labels: {some_of(fields, 8)}? Name the image's "
                f'and the label\'s after the path, as in "{name}#{self.image_column},{fields[0]}".'
            )
        return fields[0] if fields else None

    def images(self) -> list[Path]:
        """A file for each row. They are written once, as a zip is unpacked."""
        names = self._file_names()

        def write(folder: Path) -> None:
            for name, content in zip(names, self.contents(), strict=True):
                (folder / name).write_bytes(content)

        scratch = self.scratch or temporary_folder()
        folder = unpacked_once(self.files, scratch, write, part=self.image_column)
        return [folder / name for name in names]

    def _file_names(self) -> list[str]:
        """The stored names, with the row's number where one is missing or not unique."""
        paths: list[str | None] = []
        for file in self.files:
            with _opened(file) as table:
                found = table.read([f"{self.image_column}.path"]).flatten()
                count = table.metadata.num_rows
                paths += found[0].to_pylist() if found.num_columns else [None] * count
        names = [safe_name(PureWindowsPath(path).name) if path else "" for path in paths]
        uses = Counter(map(folded, names))

        def numbered(row: int, name: str) -> str:
            if Path(name).suffix.lower() not in SUFFIXES:
                return f"{row:06}.png"  # a decoder goes by the content
            return name if uses[folded(name)] == 1 else f"{row:06}-{name}"

        return [numbered(row, name) for row, name in enumerate(names)]

    def contents(self) -> Iterator[bytes]:
        for file in self.files:
            with _opened(file) as table:
                for batch in table.iter_batches(BATCH, columns=[self.image_column]):
                    for cell in batch[0].to_pylist():
                        yield (cell.get("bytes") if isinstance(cell, dict) else cell) or b""


def deep_values_of_tables(tables: Sequence[ParquetTable]) -> Iterator[Values]:
    return deep_values_of(content for table in tables for content in table.contents())


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file) as table:
            yield table
    except (pyarrow.ArrowException, OSError, KeyError) as error:
        raise InputError(f"{file.name} cannot be read as Parquet: {first_line(error)}.") from error
