"""Getting ready for a lecture, or for a site."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from vitdemo.cli import options as shared
from vitdemo.cli.model_flags import NO_FLAGS, ModelFlags
from vitdemo.errors import InputError, some_of
from vitdemo.progress import say, with_progress_bar
from vitdemo.storage import claims


def warm(device: shared.Device = None) -> None:
    """Download the app's models and compute its examples, for use with no network."""
    from vitdemo.app.launch import build
    from vitdemo.app.warm import example_replies, load_models

    for line in load_models(device):
        say(line)
    failed = []
    page = build(data=None, own=None, device=device, local=True)
    for title, steps in groupby(example_replies(page), lambda step: step[0]):
        _, last = with_progress_bar(steps, title, lambda step: step[1].update.done or 0)
        say(f"{title}: {last.update.text or 'ready.'}")
        if not last.validity:
            failed.append(title)
    if failed:
        raise InputError(f"These views are not ready: {some_of(failed)}.")


@claims("folder")
def export(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="New, empty, or an earlier export.")
    ],
    photo: Annotated[
        list[Path] | None, typer.Option(help="In place of the examples; may be repeated.")
    ] = None,
    data: Annotated[str | None, typer.Option(help="A set to attack and audit --model on.")] = None,
    model: ModelFlags = NO_FLAGS,
) -> None:
    """Write the tabs as a static site, which opens from a file or from any web host."""
    from vitdemo.api.inputs import operators_model
    from vitdemo.app.export import check_site_folder, export_site
    from vitdemo.app.launch import build
    from vitdemo.app.serving.visit import open_photo
    from vitdemo.data.samples import PHOTOS

    check_site_folder(folder)
    photos = list(map(open_photo, photo or PHOTOS.values()))
    own = operators_model(model.name, model.keywords, data)
    page = build(data=data, own=own, device=model.device, local=True)
    for title, steps in groupby(export_site(page, photos, folder), lambda step: step.text):
        with_progress_bar(steps, title, lambda step: step.done or 0)
    print(f"Wrote {folder / 'index.html'}.")
