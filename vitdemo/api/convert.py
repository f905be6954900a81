"""`convert`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Unpack

import torch

from vitdemo.api.inputs import AnyModel, ModelKeywords, any_model
from vitdemo.api.models import as_image_model
from vitdemo.api.results import Result, about
from vitdemo.data.images import open_image
from vitdemo.data.samples import PHOTOS
from vitdemo.errors import InputError
from vitdemo.evaluation.card import converted_card
from vitdemo.models.base import ImageModel, Logits
from vitdemo.models.files import onnx_file
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.models.preprocess import Pixels
from vitdemo.notices import announce
from vitdemo.storage import atomic, atomic_folder, check_empty_folder, check_file, claims

TOLERANCE = 1e-3  # of a logit
OTHER_FORMATS = (*SUFFIXES, ".zip", ".tflite", ".pb", ".engine", ".mlmodel", ".mlpackage", ".gguf")


@dataclass(frozen=True)
class Conversion(Result):
    path: str
    format: Literal["onnx", "timm"]
    max_difference: float  # between its logits and the model's, on two photos and on noise

    def __str__(self) -> str:
        library = "onnxruntime" if self.format == "onnx" else "timm"
        return (
            f"Wrote {self.path}. In {library}, its logits are within {self.max_difference:.1e} of "
            f"those of {self.model}."
        )


@claims("path")
def convert(model: AnyModel, path: str | Path, **keywords: Unpack[ModelKeywords]) -> Conversion:
    """Writes a classifier for use without vitdemo: as NAME.onnx, or as a folder that timm opens.

    The output is run in its own library, and is kept only if it gives the model's logits.
    """
    place = Path(path).expanduser()
    is_onnx = place.suffix.lower() == ".onnx"
    if is_onnx:
        onnx_file.check_installed()
        check_file(place, [model])
    elif place.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"{place.name} has to end in .onnx, or to name a new folder for timm.")
    else:
        check_empty_folder(place, "the converted model")

    if isinstance(model, str | Path | None):
        keywords["device"] = "cpu"  # where float32 is exact, and where the output is checked
    loaded = as_image_model(any_model(model, "classifier", keywords))
    loaded.require_labels()
    if loaded.random:
        raise InputError(f"{loaded.name} is random, so a converted copy could not be checked.")
    if loaded.device.type != "cpu":
        raise InputError(f"{loaded.name} is on {loaded.device}. Load or wrap it on the CPU.")
    announce(loaded.notices)

    difference = _to_onnx(loaded, place) if is_onnx else _to_timm(loaded, place)
    return Conversion(
        path=str(path),
        format="onnx" if is_onnx else "timm",
        max_difference=difference,
        **about(loaded, inputs=[place]),
    )


def _to_onnx(model: ImageModel, path: Path) -> float:
    with atomic(path) as draft:
        onnx_file.write(model, draft, converted_card(model, onnx_file.HOW_TO_OPEN))
        return _checked(model, onnx_file.read(draft))


def _to_timm(model: ImageModel, folder: Path) -> float:
    from vitdemo.models.files import timm_folder

    timm_folder.check_possible(model)
    with atomic_folder(folder) as draft:
        timm_folder.write(model, draft, converted_card(model, timm_folder.HOW_TO_OPEN))
        try:
            converted = timm_folder.read(draft, model)
        except (RuntimeError, TypeError, AssertionError) as error:
            raise InputError(
                f"timm cannot build {model.name} again from its name, as the network was changed. "
                "Convert it to a file that ends in .onnx."
            ) from error
        return _checked(model, converted)


@torch.no_grad()
def _checked(model: ImageModel, converted: Callable[[Pixels], Logits]) -> float:
    """The largest difference of a logit, in a batch of three and in a batch of one."""
    photos = [model.view(open_image(PHOTOS[name])) for name in ("cat", "flower")]
    pixels = torch.cat([*photos, model.noise()])
    wanted = model(pixels)
    differences = torch.cat([converted(pixels) - wanted, converted(pixels[:1]) - wanted[:1]])
    difference = differences.abs().max().item()
    if not difference <= TOLERANCE:
        raise InputError(
            f"Converted, {model.name} gives logits that differ by {difference:.2g}, and the limit "
            f"is {TOLERANCE}. Nothing was written."
        )
    return difference
