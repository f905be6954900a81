"""`explain`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from torch import Tensor

from vitdemo.api.inputs import AnyImage, AnyModel, ModelKeywords, any_images, any_model
from vitdemo.api.models import as_image_model
from vitdemo.api.results import FIGURES, Result, about
from vitdemo.errors import InputError
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import default_method
from vitdemo.explanations.photo import Explanation, explain_photo
from vitdemo.models.base import ImageModel
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Attribution(Result):
    suffixes = (*FIGURES, ".json", ".csv", ".html")
    method: str
    target: int | None  # None for a backbone
    label: str | None
    grid: tuple[int, int]
    map: Tensor  # (rows, columns), over the part of the photo that the model saw
    completeness_error: float | None
    explanation: Explanation = field(repr=False, kw_only=True)

    @classmethod
    def of(cls, model: ImageModel, method: str, explanation: Explanation) -> Self:
        (drawn,) = explanation.maps
        assert drawn.values is not None
        return cls(
            method=method,
            target=explanation.target,
            label=explanation.label,
            grid=(drawn.values.shape[0], drawn.values.shape[1]),
            map=drawn.values,
            completeness_error=drawn.completeness_error,
            explanation=explanation,
            **about(model, method=method, target=explanation.target),
        )

    @property
    def _title(self) -> str:
        method = METHODS[self.method]
        of_class = f' for "{self.label}"' if method.needs_class else ""
        return f"{method.title}{of_class}, {self.model}"

    def __str__(self) -> str:
        (rows, columns), error = self.grid, self.completeness_error
        row, column = divmod(int(self.map.argmax()), columns)
        peak = f"Of {rows} x {columns} cells, the peak is row {row + 1}, column {column + 1}."
        if self.map.min() == self.map.max():
            peak = "The map is flat: this method finds no evidence for that class."
        completeness = "" if error is None else f"\nCompleteness error: {error:.1%}"
        return f"{self._title}\n{peak}{completeness}"

    def _table(self) -> list[list[float]]:
        return self.map.tolist()

    def _figure(self) -> "Figure":
        from vitdemo.evaluation.figures import overlay

        return overlay(self.explanation.framing, self.map, self._title)

    def _message(self) -> object:
        from vitdemo.views.class_maps import ClassMaps

        return ClassMaps.of(self.explanation)


def explain(
    model: AnyModel,
    image: AnyImage,
    method: str | None = None,
    target: str | int | None = None,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Attribution:
    """A map of where the model finds its evidence for `target`, by default its own answer."""
    given, *others = any_images(image)
    if others:
        raise InputError(f"explain takes one image, and got {1 + len(others)}.")
    if out:
        Attribution.check_path(out, [given.file, model, keywords.get("labels")])
    photo = given.open()
    loaded = as_image_model(any_model(model, "classifier", keywords, [photo]))
    announce(loaded.notices)
    method = method or default_method(loaded)
    work = explain_photo(loaded, photo, [method], target=target, seed=seed)
    explanation = with_progress_bar(work, method, lambda so_far: so_far.maps[0].done)
    result = Attribution.of(loaded, method, explanation)
    if out:
        result.save(out)
    return result
