"""The app's views as plain files, for a site that needs no server."""

import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from vitdemo.app.component import STATIC
from vitdemo.app.page import Page
from vitdemo.app.photo import Thumbnail, small
from vitdemo.app.serving.binding import Binding
from vitdemo.app.serving.replies import Progress
from vitdemo.app.serving.visit import Photo, Visit
from vitdemo.errors import InputError, some_of
from vitdemo.progress import finish, say
from vitdemo.storage import atomic_folder, check_empty_folder, write_bytes
from vitdemo.views import assets
from vitdemo.views.closeup import CloseupChoice
from vitdemo.views.wire import Update, encode

DIGITS = 16
ZERO_SHOT_TILES = 20  # that open up close. Each takes seconds on a CPU
MARK = '<meta name="generator" content="vitdemo export">'
INDEX = """<!doctype html>
<html lang="en">
{mark}
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>vitdemo</title>
<link rel="icon" href="data:,">
<style>{styles}</style>
<body>
<script type="module">
const [site, ...views] = await {modules};
site.show({contents}, views.map((view) => view.default));
</script>
</body>
</html>
"""
# Without it, Hugging Face makes the folder a Gradio Space.
SPACE_CARD = """---
title: vitdemo
emoji: 🔍
sdk: static
app_file: index.html
---

Pictures from inside vision transformers, written by `vitdemo export`.
"""


@dataclass
class Contents:
    """What `static/site.js` is told. A key is a view's name and what it shows."""

    photos: list[Thumbnail]
    tabs: dict[str, list[str]] = field(default_factory=dict)  # the views of each
    files: dict[str, str] = field(default_factory=dict)
    views: list[str] = field(default_factory=list)  # in the order of their modules


def check_site_folder(folder: Path) -> None:
    """An earlier export may be replaced, and nothing else."""
    index = folder / "index.html"
    if not (index.is_file() and MARK.encode() in index.read_bytes()[:200]):
        check_empty_folder(folder, "the site")


def export_site(page: Page, photos: Sequence[Photo], folder: Path) -> Iterator[Progress[None]]:
    """Every view as a new visitor finds it, on each photo. What `warm` stored is not computed.

    If a view fails, the site is written without it, and then an error names it.
    """
    check_site_folder(folder)
    contents = Contents([Thumbnail(photo.path.stem, small(photo.image)) for photo in photos])
    closeups: list[tuple[str, Photo, CloseupChoice]] = []
    failed: set[str] = set()
    with atomic_folder(folder) as draft:

        def keep(key: str, update: Update) -> None:
            packed = encode(gzip.compress(json.dumps(vars(update)).encode(), mtime=0))
            call = f'vitdemoLoaded({assets.as_script(key)}, "{packed}");\n'.encode()
            # Named by its content, so an earlier export stays whole until its index is replaced.
            contents.files[key] = f"views/{sha256(call).hexdigest()[:DIGITS]}.js"
            write_bytes(draft / contents.files[key], call)

        for binding in page.bindings:
            for number, photo in enumerate(photos if binding.uses_photo else photos[:1]):
                for update in _updates(page, binding, photo, binding.example):
                    yield Progress(binding.name, (number + (update.done or 0)) / len(photos))
                if update.status == "error":
                    say(f"Left out {binding.name}: {update.text}")
                    failed.add(binding.name)
                elif update.message is not None:
                    keep(f"{binding.name} {number if binding.uses_photo else ''}", update)
                    views = contents.tabs.setdefault(binding.tab, [])
                    views += [binding.name] * (binding.name not in views)
                if binding.name == "robustness" and update.message:
                    closeups = list(_closeups(update.message, photos))
        closeup = next(binding for binding in page.bindings if binding.name == "closeup")
        if closeups:
            contents.tabs[closeup.tab].append(closeup.name)
        for number, (key, photo, choice) in enumerate(closeups):
            keep(key, finish(_updates(page, closeup, photo, choice)))
            yield Progress("close-ups", number / len(closeups))
        if not contents.files:
            raise InputError(f"No view could be drawn: {update.text}")
        contents.views = [view for views in contents.tabs.values() for view in views]
        write_bytes(draft / "index.html", _index(contents).encode())
        write_bytes(draft / "README.md", SPACE_CARD.encode())
    for file in (folder / "views").glob(f"{'[0-9a-f]' * DIGITS}.js"):  # an earlier export's
        if f"views/{file.name}" not in contents.files.values():
            file.unlink()
    if failed:
        raise InputError(f"{folder} was written without these views: {some_of(sorted(failed))}.")


def _updates(page: Page, binding: Binding, photo: Photo, choice: object = None) -> Iterator[Update]:
    visit, values = Visit(), {name: control.value for name, control in binding.controls.items()}
    visit.photo, visit.views[binding.name].choice = photo, choice
    replies = page.runs.follow(binding.request(visit, values))
    return (replace(reply.update, cached=False) for reply in replies if reply)


def _closeups(
    card: dict[str, Any], photos: Sequence[Photo]
) -> Iterator[tuple[str, Photo, CloseupChoice]]:
    """What the Attack card may ask for, each under the key by which `site.js` looks for it."""
    attack = card["first_curve"]["attack"]
    for model in card["models"]:
        name, prefix = model["name"], f"closeup {model['name']} {attack}"
        for number, photo in enumerate(photos):
            yield f"{prefix} {number}", photo, CloseupChoice(name, attack)
        for series in (each for each in card["series"] if each["model"] == name):
            for tile in series["tiles"][: ZERO_SHOT_TILES if model["zero_shot"] else None]:
                choice = CloseupChoice(name, attack, tile=tile["name"], key=series["key"])
                yield f"{prefix} {tile['name']}", photos[0], choice


def _index(contents: Contents) -> str:
    sheets = [*assets.stylesheets(*contents.views), STATIC / "site.css", STATIC / "tour.css"]
    return INDEX.format(
        mark=MARK,
        styles="\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets),
        modules=assets.imported(STATIC / "site.js", *map(assets.module_of, contents.views)),
        contents=assets.as_script(encode(contents)),
    )
