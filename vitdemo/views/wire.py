"""What a host hands to a view: a message as JSON, for `kit/wire.js` to unpack, and its status."""

import math
from base64 import b64encode
from dataclasses import dataclass, fields, is_dataclass
from io import BytesIO
from typing import Any, Literal

from PIL import Image
from torch import Tensor

Json = Any
PACKED = {"$image", "$floats"}  # the keys under which `encode` puts bytes


@dataclass(frozen=True)
class Update:
    """It holds the whole result so far, so a view may miss any update but the last."""

    status: Literal["working", "done", "stopped", "error"]
    message: Json = None  # encoded; None while there is nothing to draw
    text: str = ""  # what is being done, or what went wrong
    done: float | None = None  # the share of the work, where it is known
    notices: tuple[str, ...] = ()  # the sentence of each `Notice`
    cached: bool = False


def encode(value: object) -> Json:
    if isinstance(value, Image.Image):
        file = BytesIO()
        value.save(file, "PNG", compress_level=1)  # anything lossy would erase a perturbation
        return {"$image": encode(file.getvalue())}
    if isinstance(value, Tensor):
        floats = value.detach().cpu().float().numpy()
        return {"$floats": encode(floats.tobytes()), "shape": list(value.shape)}
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JSON has no NaN
    return value
