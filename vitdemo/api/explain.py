"""`explain`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Self, Unpack

from torch import Tensor

from vitdemo.api.inputs import (
    AnyImage,
    AnyModel,
    InputImage,
    ModelKeywords,
    any_images,
    any_model,
    image_notices,
)
from vitdemo.api.models import as_image_model
from vitdemo.api.results import FIGURES, Result, about
from vitdemo.errors import InputError
from vitdemo.explanations.methods import default_method, method_names
from vitdemo.explanations.photo import Explanation, Map, explain_photo
from vitdemo.models.base import ImageModel
from vitdemo.models.familiarity import unfamiliar_notice
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar
from vitdemo.storage import claims

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Attribution(Result):
    """With several methods, `method`, `map` and `completeness_error` are those of the first."""

    suffixes = (*FIGURES, ".json", ".csv", ".html")
    method: str
    target: int | None  # None for a backbone
    label: str | None
    grid: tuple[int, int]
    map: Tensor  # (rows, columns), over the part of the photo that the model saw
    completeness_error: float | None
    maps: dict[str, Tensor]  # by method
    sinks: tuple[tuple[int, int], ...]  # the row and column of each
    explanation: Explanation = field(repr=False, kw_only=True)

    @classmethod
    def of(
        cls,
        model: ImageModel,
        method: str | Sequence[str],
        explanation: Explanation,
        *,
        images: Sequence[InputImage] = (),
        seed: int = 0,
    ) -> Self:
        names = method_names(method)
        maps = {name: _values(drawn) for name, drawn in zip(names, explanation.maps, strict=True)}
        rows, columns = maps[names[0]].shape
        notices = list(image_notices(images))
        if explanation.unfamiliar:
            notices.append(unfamiliar_notice(model))
        settings = {"method": ",".join(names), "target": explanation.target, "seed": seed}
        return cls(
            method=names[0],
            target=explanation.target,
            label=explanation.label,
            grid=(rows, columns),
            map=maps[names[0]],
            completeness_error=explanation.maps[0].completeness_error,
            maps=maps,
            sinks=tuple(divmod(patch, columns) for patch in explanation.sinks),
            explanation=explanation,
            **about(model, *notices, inputs=images, **settings),
        )

    def _title(self, drawn: Map) -> str:
        of_class = f' for "{self.label}"' if drawn.by_class else ""
        return f"{drawn.title}{of_class}, {self.model}"

    def _peak(self, values: Tensor) -> str:
        if values.min() == values.max():
            return "The map is flat: this method finds no evidence for that class."
        rows, columns = self.grid
        row, column = divmod(int(values.argmax()), columns)
        peak = f"Of {rows} x {columns} cells, the peak is row {row + 1}, column {column + 1}."
        if (row, column) in self.sinks:
            return f"{peak} That patch is a sink: it draws attention whatever it shows."
        return peak

    def __str__(self) -> str:
        lines = []
        for drawn in self.explanation.maps:
            lines += [self._title(drawn), self._peak(_values(drawn))]
            if drawn.completeness_error is not None:
                lines.append(f"Completeness error: {drawn.completeness_error:.1%}")
        return "\n".join(lines)

    def _table(self) -> Iterable[Iterable[object]]:
        """With several methods, each row begins with its method's name."""
        if len(self.maps) == 1:
            return self.map.tolist()
        return [(name, *row) for name, values in self.maps.items() for row in values.tolist()]

    def _figure(self) -> "Figure":
        from vitdemo.evaluation.map_figure import map_figure

        maps = self.explanation.maps
        if len(maps) == 1:
            title = self._title(maps[0])
        elif any(drawn.by_class for drawn in maps):
            title = f'Maps for "{self.label}", {self.model}'
        else:
            title = self.model
        return map_figure(self.explanation, title, list(self.warnings))

    def _message(self) -> object:
        from vitdemo.views.class_maps import ClassMaps

        return ClassMaps.of(self.explanation)


@claims("out")
def explain(
    model: AnyModel,
    image: AnyImage,
    method: str | Sequence[str] | None = None,
    target: str | int | None = None,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Attribution:
    """A map of where the model finds its evidence for `target`, by default its own answer.

    Several methods, in a list or with commas between them, give a map each.
    """
    images = any_images(image)
    if len(images) > 1:
        raise InputError(f"explain takes one image, and got {len(images)}.")
    if out:
        Attribution.check_path(out, [*images, model, keywords.get("labels")])
    photo = images[0].open()
    loaded = as_image_model(any_model(model, "classifier", keywords, [photo]))
    announce(loaded.notices)

    names = method_names(method or ()) or [default_method(loaded)]
    explanation = with_progress_bar(
        explain_photo(loaded, photo, names, target=target, seed=seed),
        ", ".join(names),
        lambda so_far: fmean(drawn.done for drawn in so_far.maps),
    )
    result = Attribution.of(loaded, names, explanation, images=images, seed=seed)
    announce(result.notices, said=loaded.notices)
    if out:
        result.save(out)
    return result


def _values(drawn: Map) -> Tensor:
    assert drawn.values is not None
    return drawn.values
