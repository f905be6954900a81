"""Writes what the modules know of Python: the messages' types, and the figures' colour maps.

python -m vitdemo.views.generate
"""

import json
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from textwrap import fill
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from jaxtyping import AbstractArray
from matplotlib import colormaps, colors
from PIL import Image
from torch import Tensor

from vitdemo.evaluation.figures import DIVERGING, SEQUENTIAL
from vitdemo.views import assets
from vitdemo.views.wire import Update

HEADER = "// Written by `make views`, from the Python sources. Do not edit.\n"
RAMP_COLOURS = 64
# What each type is once `kit/wire.js` has unpacked it.
UNPACKED: dict[object, str] = {
    Any: "unknown",
    NoneType: "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    bytes: "string",  # in base64
    Image.Image: "HTMLImageElement",
    Tensor: "Float32Array[]",  # one whose axes have no names must be a map: rows and columns
}


class Interfaces:
    """The TypeScript interfaces of the dataclasses that it has met."""

    def __init__(self) -> None:
        self.classes: dict[str, type] = {}
        self.texts: dict[str, str] = {}

    def type_of(self, hint: Any) -> str:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Literal:
            return " | ".join(map(json.dumps, arguments))
        if origin in (Union, UnionType):
            return " | ".join(map(self.type_of, arguments))
        if origin is list or (origin is tuple and arguments[-1] is ...):
            return f"Array<{self.type_of(arguments[0])}>"
        if origin is tuple:
            return f"[{', '.join(map(self.type_of, arguments))}]"
        if origin is dict:
            return f"Record<string, {self.type_of(arguments[1])}>"
        if hint in UNPACKED:
            return UNPACKED[hint]
        if isinstance(hint, type) and issubclass(hint, AbstractArray):
            return "Float32Array" + "[]" * (len(hint.dim_str.split()) - 1)
        if isinstance(hint, type) and is_dataclass(hint):
            return self._declare(hint)
        raise TypeError(f"A message cannot hold {hint}.")

    def _declare(self, dataclass: type) -> str:
        name = dataclass.__name__
        if name not in self.classes:
            self.classes[name], hints = dataclass, get_type_hints(dataclass)
            lines = [f"  {f.name}: {self.type_of(hints[f.name])};\n" for f in fields(dataclass)]
            source = f"/** {dataclass.__module__}.{name} */"
            self.texts[name] = f"{source}\nexport interface {name} {{\n{''.join(lines)}}}\n"
        elif self.classes[name] is not dataclass:
            raise TypeError(f"Two dataclasses in the messages are called {name}. Rename one.")
        return name


def declarations() -> str:
    interfaces = Interfaces()
    interfaces.type_of(Update)
    for name in assets.NAMES:
        module = import_module(f"vitdemo.views.{name}")
        for value in vars(module).values():
            is_own = isinstance(value, type) and value.__module__ == module.__name__
            if is_own and is_dataclass(value):
                interfaces.type_of(value)
    return "\n".join([HEADER, *(text for _, text in sorted(interfaces.texts.items()))])


def ramps() -> str:
    exports = [HEADER]
    for constant, name in (("SEQUENTIAL", SEQUENTIAL), ("DIVERGING", DIVERGING)):
        ramp = colormaps[name].resampled(RAMP_COLOURS)
        listed = " ".join(f'"{colors.to_hex(ramp(at))}",' for at in range(RAMP_COLOURS))
        rows = fill(listed, 92, initial_indent="  ", subsequent_indent="  ")
        exports.append(f"/** Matplotlib's {name}. */\nexport const {constant} = [\n{rows}\n];\n")
    return "\n".join(exports)


def generated() -> dict[Path, str]:
    return {assets.FOLDER / "messages.d.ts": declarations(), assets.KIT / "ramps.js": ramps()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
