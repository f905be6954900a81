"""Results go to stdout, and everything else to stderr."""

import json
from typing import TYPE_CHECKING, Any

import typer

from vitdemo.progress import is_first_process, say

if TYPE_CHECKING:
    from vitdemo.api.results import Result


def show(result: "Result", *notes: str, as_json: bool) -> None:
    report(result.to_dict(), "\n".join([str(result), *notes]), as_json=as_json)


def report(facts: dict[str, Any], text: str, *, as_json: bool) -> None:
    if is_first_process():
        print(json.dumps(facts) if as_json else text)


def hold_to(least: float | None, accuracy: float, what: str = "Accuracy") -> None:
    if least is not None and accuracy < least:
        say(f"{what} is {accuracy:.2%}, which is under {least:.2%}.")
        raise typer.Exit(1)
