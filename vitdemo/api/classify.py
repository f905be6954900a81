"""`classify`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import torch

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
from vitdemo.api.results import Result, about
from vitdemo.data.images import Picture, to_image
from vitdemo.evaluation.shift import cannot_tell_notices
from vitdemo.models.base import ImageModel
from vitdemo.models.familiarity import logits_and_unfamiliar, unfamiliar_notice
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.randomness import same_draws
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar
from vitdemo.storage import claims

TOP = 5
THUMBNAIL_SIDE = 224


@dataclass(frozen=True)
class ClassifiedImage:
    file: str | None
    top: tuple[Prediction, ...]
    unfamiliar: bool | None  # unlike its training images. None if the model cannot tell
    source: InputImage = field(repr=False, kw_only=True)


@dataclass(frozen=True)
class Classification(Result):
    suffixes = (".json", ".csv", ".html")
    images: tuple[ClassifiedImage, ...]

    @property
    def top(self) -> tuple[Prediction, ...]:
        """The first image's classes, the likeliest first."""
        return self.images[0].top

    @property
    def unfamiliar(self) -> bool | None:
        """Whether the first image is unlike those that the model was trained on."""
        return self.images[0].unfamiliar

    def __str__(self) -> str:
        lines = [f"Model: {self.model}"]
        for number, image in enumerate(self.images):
            lines.append(image.file or f"Image {number}")
            if image.unfamiliar:
                lines.append("  Unfamiliar: unlike its training images. These are only guesses:")
            lines += [f"  {each.probability:6.1%}  {each.label}" for each in image.top]
        return "\n".join(lines)

    def _table(self) -> Iterable[Iterable[object]]:
        yield "file", "index", "label", "probability", "logit", "unfamiliar"
        for number, image in enumerate(self.images):
            unfamiliar = "" if image.unfamiliar is None else image.unfamiliar
            yield image.file or number, *vars(image.top[0]).values(), unfamiliar

    def _message(self) -> object:
        from vitdemo.views.predictions import PredictedImage, Predictions

        def shown(image: ClassifiedImage) -> PredictedImage:
            thumbnail = to_image(image.source.open()).copy()
            thumbnail.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            name = image.file and Path(image.file).name
            return PredictedImage(name, thumbnail, image.top, image.unfamiliar)

        return Predictions(self.model, tuple(map(shown, self.images)))


@claims("out")
def classify(
    model: AnyModel,
    image: AnyImage | Sequence[AnyImage],
    *,
    out: str | Path | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Classification:
    """The five likeliest classes of an image, or of each of several."""
    images = any_images(image)
    inputs = [images, keywords.get("labels")]
    if out:
        Classification.check_path(out, [model, *inputs])
    loaded = as_image_model(any_model(model, "classifier", keywords, map(InputImage.open, images)))
    announce(loaded.notices)

    def so_far() -> Iterator[list[ClassifiedImage]]:
        done = []
        for each in images:
            done.append(_classified(loaded, each, seed))
            yield done

    found = with_progress_bar(so_far(), loaded.name, lambda done: len(done) / len(images))
    notices = [*image_notices(images), *cannot_tell_notices(loaded)]
    if unfamiliar := sum(bool(each.unfamiliar) for each in found):
        notices.append(unfamiliar_notice(loaded, unfamiliar, len(found)))
    announce(notices)
    result = Classification(
        images=tuple(found), **about(loaded, *notices, inputs=inputs, seed=seed)
    )
    if out:
        result.save(out)
    return result


@torch.no_grad()
def _classified(model: ImageModel, image: InputImage, seed: int) -> ClassifiedImage:
    """A zero-shot model gives all its labels, since the user asked about each."""
    model.require_labels()
    count = len(model.labels) if isinstance(model, ZeroShot) else TOP
    with same_draws(model.device, seed) if model.random else nullcontext():
        logits, [unfamiliar] = logits_and_unfamiliar(model, model.view(image.open()))
    top = top_predictions(model, logits, count)
    return ClassifiedImage(image.file, top, unfamiliar, source=image)


@torch.no_grad()
def top_classes(model: ImageModel, image: Picture) -> tuple[Prediction, ...]:
    return _classified(model, InputImage(image), seed=0).top
