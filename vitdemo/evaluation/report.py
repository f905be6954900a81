"""An audit as one self-contained HTML page, and as a CSV."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cache
from importlib.metadata import version
from io import BytesIO

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib import color_sequences, colors
from PIL import Image

from vitdemo import __version__
from vitdemo.attacks.norms import written
from vitdemo.data import tables
from vitdemo.evaluation.corruptions import BORDER_ALONE, CLEAN
from vitdemo.evaluation.findings import Findings, Row
from vitdemo.evaluation.summary import summary
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import default_method
from vitdemo.models.base import ImageModel, digest
from vitdemo.notices import About

COLUMNS = (
    "file",
    "label",
    "predicted",
    "right",
    "confidence",
    "loss",
    "duplicate_of",
    "unfamiliar",
)
SUSPECTS = 12  # that are pictured
PER_CELL, PICTURED = 8, 400  # images in a cell of the confusion matrix, and in all of them
PAIRS = [colors.to_hex(colour) for colour in color_sequences["tab20"]]
COLOURS = PAIRS[::2] + PAIRS[1::2]  # of the classes: ten strong ones, then their pale forms


def cells(rows: Iterable[Row]) -> dict[tuple[int, int], list[Row]]:
    """The rows by true and predicted class. Mistakes, full cells and sure rows come first."""
    grouped = defaultdict(list)
    for row in sorted(rows, key=lambda row: -row.confidence):
        grouped[row.target, row.predicted].append(row)
    return dict(sorted(grouped.items(), key=lambda cell: (len(set(cell[0])) == 1, -len(cell[1]))))


def pictured(rows: Iterable[Row]) -> list[str]:
    """The files that the confusion matrix shows. Every cell gets one before any gets a second."""
    grouped = cells(rows).values()
    in_turn = (cell[rank].file for rank in range(PER_CELL) for cell in grouped if rank < len(cell))
    return list(in_turn)[:PICTURED]


def record_in_words(
    model: ImageModel, data: str, *, limit: int | None, seed: int
) -> dict[str, str]:
    parameters = sum(weights.numel() for weights in model.parameters())
    fingerprint = digest(model, (model.preprocess, model.labels))[:12]
    libraries = (f"{name} {version(name)}" for name in ("torch", "timm", "transformers", "pillow"))
    return {
        "Model": f"{model.name}, {parameters:,} parameters, digest {fingerprint}",
        "Input": str(model.preprocess),
        "Data": data,
        "Settings": f"limit {limit or 'none'}, seed {seed}, on {model.device.type}",
        "Maps": METHODS[default_method(model)].title,
        "Versions": ", ".join([f"vitdemo {__version__}", *libraries]),
        "Date": date.today().isoformat(),
    }


@cache
def _template() -> Template:
    # Autoescaping keeps file names and labels as text.
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"source": _source, "percent": "{:.1%}".format, "written": written}
    return environment.get_template("audit.html")


def as_html(findings: Findings) -> str:
    return _template().render(
        **vars(findings),
        cells=cells(findings.rows),
        summary=summary(findings),
        # The summary says more of a shift than its notice does.
        shown_notices=[each for each in findings.notices if each.kind is not About.SHIFT],
        SUSPECTS=SUSPECTS,
        COLOURS=COLOURS,
        CLEAN=CLEAN,
        BORDER_ALONE=BORDER_ALONE,
    )


def as_csv(findings: Findings) -> str:
    return tables.as_csv(image_rows(findings))


def image_rows(findings: Findings) -> list[tuple[object, ...]]:
    duplicates = findings.shortcuts.duplicates if findings.shortcuts else ()
    copy_of = {copy.file: copy.other for copy in duplicates}
    rows = (
        (
            row.file,
            findings.labels[row.target],
            findings.labels[row.predicted],
            row.right,
            f"{row.confidence:.4f}",
            f"{abs(row.loss):.4f}",
            copy_of.get(row.file, ""),
            "" if row.unfamiliar is None else row.unfamiliar,
        )
        for row in findings.rows
    )
    return [COLUMNS, *rows]


def _source(image: Image.Image) -> str:
    file = BytesIO()
    image.save(file, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"
