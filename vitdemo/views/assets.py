"""The views' modules and styles, in a form that a host can put inside its page.

A browser imports no module from a `file://` address, and a notebook has no address for ours. So a
host carries their text, and the page makes a module of each, its imports first.
"""

import json
import re
from pathlib import Path

FOLDER = Path(__file__).parent
KIT = FOLDER / "kit"
# `beams.tree.js` is a part of the view `beams`.
NAMES = tuple(sorted(path.stem for path in FOLDER.glob("*.js") if "." not in path.stem))

_IMPORTED_PATH = re.compile(r'(?<= from ")(\.[^"]+)(?=";$)', re.MULTILINE)


def name_of(message_type: type) -> str:
    package, _, name = message_type.__module__.rpartition(".")
    if package != __package__ or name not in NAMES:
        raise TypeError(f"{message_type.__name__} is not the message of a view.")
    return name


def module_of(name: str) -> Path:
    return FOLDER / f"{name}.js"


def stylesheets(*names: str) -> list[Path]:
    """The styles of a part, such as `beams.tree.css`, serve every view that draws that part."""
    parts = sorted(FOLDER.glob("*.*.css"))
    own = (FOLDER / f"{name}.css" for name in names)
    return [KIT / "kit.css", *parts, *filter(Path.exists, own)]


def as_script(value: object) -> str:
    """JSON that cannot end the <script> element that it stands in."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")


def imported(*entries: Path) -> str:
    """A JavaScript expression: a promise of these modules' exports, in a list."""
    variables: dict[Path, str] = {}
    lines = [
        'const url = (...parts) => URL.createObjectURL(new Blob(parts, {type: "text/javascript"}));'
    ]

    def address_of(module: Path) -> str:
        if module not in variables:
            # Source and imported paths alternate.
            pieces = _IMPORTED_PATH.split(module.read_text(encoding="utf-8"))
            parts = [
                address_of((module.parent / piece).resolve()) if place % 2 else as_script(piece)
                for place, piece in enumerate(pieces)
            ]
            variables[module] = f"module{len(variables)}"
            lines.append(f"const {variables[module]} = url({', '.join(parts)});")
        return variables[module]

    imports = ", ".join(f"import({address_of(entry.resolve())})" for entry in entries)
    return "\n".join(["(() => {", *lines, f"return Promise.all([{imports}]);", "})()"])
