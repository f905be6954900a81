"""Photos, each with its top classes."""

from dataclasses import dataclass

from PIL import Image

from vitdemo.models.predictions import Prediction


@dataclass(frozen=True)
class PredictedImage:
    file: str | None
    thumbnail: Image.Image
    top: tuple[Prediction, ...]
    unfamiliar: bool | None = None  # unlike its training images. None if the model cannot tell


@dataclass(frozen=True)
class Predictions:
    model: str
    images: tuple[PredictedImage, ...]
