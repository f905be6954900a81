"""Results as JSON, for `widgets/kit/wire.js` to unpack."""

from base64 import b64encode
from dataclasses import is_dataclass
from io import BytesIO
from typing import Any

from PIL import Image
from torch import Tensor


def encode(value: Any) -> Any:
    if isinstance(value, Image.Image):
        file = BytesIO()
        value.save(file, "PNG", compress_level=1)  # anything lossy would erase a perturbation
        return {"$image": encode(file.getvalue())}
    if isinstance(value, Tensor):
        return {"$floats": encode(value.float().numpy().tobytes()), "shape": list(value.shape)}
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    return value
