"""The stored messages: one for each view, as it goes to a browser. `make views` renews them."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent / "messages"


def stored(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
