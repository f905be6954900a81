"""Results go to stdout, and everything else to stderr."""

import json
from typing import TYPE_CHECKING, Any

from vitdemo.progress import is_first_process

if TYPE_CHECKING:
    from vitdemo.api.results import Result


def show(result: "Result", *notes: str, as_json: bool) -> None:
    report(result.to_dict(), "\n".join([str(result), *notes]), as_json=as_json)


def report(facts: dict[str, Any], text: str, *, as_json: bool) -> None:
    if is_first_process():
        print(json.dumps(facts) if as_json else text)
