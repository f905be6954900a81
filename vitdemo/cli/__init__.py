"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
import os
import sys
import warnings
from io import TextIOWrapper
from typing import Annotated

import typer

from vitdemo.caller import called_from
from vitdemo.cli import attack, convert, fool, photos, sets, train, warm
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags, with_model_flags
from vitdemo.errors import InputError
from vitdemo.progress import say

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    photos.classify,
    photos.explain,
    photos.caption,
    sets.faithfulness,
    sets.evaluate,
    attack.attack,
    fool.fool,
    sets.compare,
    sets.audit,
    convert.convert,
    warm.export,
):
    app.command()(with_model_flags(command))
app.command()(attack.transfer)
app.command()(sets.score_captions)
app.command()(warm.warm)
app.add_typer(train.app, name="train")


@app.callback(invoke_without_command=True)
@with_model_flags
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(envvar="GRADIO_SERVER_NAME")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="[default: the first free from 7860]")
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="A set: example photos, to attack and audit.")
    ] = None,
    model: ModelFlags = NO_FLAGS,
) -> None:
    """Look inside vision transformers. With no command, serves the app."""
    if context.invoked_subcommand is None:
        gc.disable()  # the imports make a million lasting objects, which it would scan in vain
        from vitdemo.api.inputs import operators_model
        from vitdemo.app.launch import launch

        gc.freeze()
        gc.enable()
        own = operators_model(model.name, model.keywords, data)
        launch(host, port, data, own, model.device)


def main() -> None:
    atexit.register(gc.freeze)  # or Python spends a second on collecting torch's objects as it ends
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, TextIOWrapper):  # a label may not fit the encoding of a pipe
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    try:
        with called_from("command"):
            sys.exit(app(prog_name="vitdemo", standalone_mode=False))
    except typer.TyperException as error:
        say(f"Error: {' '.join(error.format_message().split())}")
    except (InputError, OSError) as error:
        say(f"Error: {error}")
    sys.exit(2)
