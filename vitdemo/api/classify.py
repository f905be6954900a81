"""`classify`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import torch

from vitdemo.api.inputs import AnyImage, AnyModel, InputImage, ModelKeywords, any_images, any_model
from vitdemo.api.models import as_image_model
from vitdemo.api.results import Result, about
from vitdemo.data.images import Picture, to_image
from vitdemo.models.base import ImageModel
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar

TOP = 5
THUMBNAIL_SIDE = 224


@dataclass(frozen=True)
class ClassifiedImage:
    file: str | None
    top: tuple[Prediction, ...]
    source: InputImage = field(repr=False, kw_only=True)


@dataclass(frozen=True)
class Classification(Result):
    suffixes = (".json", ".csv", ".html")
    images: tuple[ClassifiedImage, ...]

    @property
    def top(self) -> tuple[Prediction, ...]:
        """The first image's classes, the likeliest first."""
        return self.images[0].top

    def __str__(self) -> str:
        lines = [f"Model: {self.model}"]
        for number, image in enumerate(self.images):
            lines.append(image.file or f"Image {number}")
            lines += [f"  {each.probability:6.1%}  {each.label}" for each in image.top]
        return "\n".join(lines)

    def _table(self) -> Iterable[Iterable[object]]:
        yield "file", "index", "label", "probability", "logit"
        for number, image in enumerate(self.images):
            yield image.file or number, *vars(image.top[0]).values()

    def _message(self) -> object:
        from vitdemo.views.predictions import PredictedImage, Predictions

        def shown(image: ClassifiedImage) -> PredictedImage:
            thumbnail = to_image(image.source.open()).copy()
            thumbnail.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            return PredictedImage(image.file and Path(image.file).name, thumbnail, image.top)

        return Predictions(self.model, tuple(map(shown, self.images)))


def classify(
    model: AnyModel,
    image: AnyImage | Sequence[AnyImage],
    *,
    out: str | Path | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Classification:
    """The five likeliest classes of an image, or of each of several."""
    if out:
        Classification.check_path(out, [model, keywords.get("labels")])
    images = any_images(image)
    loaded = as_image_model(any_model(model, "classifier", keywords, map(InputImage.open, images)))
    announce(loaded.notices)

    def so_far() -> Iterator[list[ClassifiedImage]]:
        done = []
        for each in images:
            done.append(ClassifiedImage(each.file, top_classes(loaded, each.open()), source=each))
            yield done

    found = with_progress_bar(so_far(), loaded.name, lambda done: len(done) / len(images))
    result = Classification(images=tuple(found), **about(loaded, seed=seed))
    if out:
        result.save(out)
    return result


@torch.no_grad()
def top_classes(model: ImageModel, image: Picture) -> tuple[Prediction, ...]:
    """A zero-shot model gives all its labels, since the user asked about each."""
    model.require_labels()
    count = len(model.labels) if isinstance(model, ZeroShot) else TOP
    return top_predictions(model, model(model.view(image)), count)
