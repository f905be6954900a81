"""Links to the page: its tab, photo and settings as the parts of an address, and back.

Anyone can write a link. So it chooses only among what the page lists and the machine has.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import gradio as gr

from vitdemo.app.component import as_value, choice_in
from vitdemo.app.page import Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.serving.context import DOWNLOADED_SETS
from vitdemo.app.serving.visit import FIRST_PHOTO, FIRST_TAB, Visit
from vitdemo.app.wiring import UNLISTED, changes_of, takes_words
from vitdemo.data.places import is_downloaded
from vitdemo.models import catalog
from vitdemo.views.wire import Update, encode

SEPARATOR = " "


@dataclass(frozen=True)
class Address:
    """The message of `static/link.js`. It has only the parts that differ from a new visitor's."""

    parts: dict[str, str]
    stale: list[str] | None = None  # when it answers a link: the parts that could not be had


def settings_of(page: Page) -> dict[str, Any]:
    """The controls that a link holds, by their keys in it. Of Your model, only the pickers."""
    settings: dict[str, Any] = {}
    for binding in page.bindings:
        for name, control in binding.controls.items():
            is_held = binding.name != "audit" or isinstance(control, gr.Dropdown)
            if is_held and not isinstance(control, gr.File):
                settings[f"{binding.tab.replace(' ', '-')}-{name}"] = control
    return settings


def written(control: Any, value: Any) -> str:
    if isinstance(value, list):
        return SEPARATOR.join(written(control, each) for each in value)
    is_picker = isinstance(control, gr.Dropdown) and not takes_words(control)
    if is_picker and value and value not in _listed(control):
        # A path or the name of her file, which no address should carry.
        return f"own-{sha256(str(value).encode(errors='replace')).hexdigest()[:6]}"
    return "" if value is None else str(value)


def read(control: Any, text: str, hers: Iterable[str] = ()) -> Any:
    """The value that `written` gave this text. A ValueError if no link may set it.

    `hers` are the values that the control offers this visitor alone, and that Back returns to.
    """
    if takes_words(control):
        return text
    listed = [False, True] if isinstance(control, gr.Checkbox) else _listed(control)
    allowed = {written(control, value): value for value in (*listed, *hers) if _is_at_hand(value)}
    is_many = isinstance(control.value, list)
    texts = text.split() if is_many else [text]
    if not allowed.keys() >= set(texts):
        raise ValueError(text)
    return [allowed[each] for each in texts] if is_many else allowed[text]


def _listed(control: Any) -> list[Any]:
    return [value for _, value in control.choices]


def _is_at_hand(value: Any) -> bool:
    if value in catalog.CATALOG:
        return catalog.at_hand(value)
    return value not in DOWNLOADED_SETS or is_downloaded(value)


def build(page: Page, view: gr.HTML, strip: PhotoStrip, tabs: gr.Tabs) -> None:
    settings = settings_of(page)
    usual = {"tab": FIRST_TAB, "photo": FIRST_PHOTO.stem}
    usual |= {key: written(control, control.value) for key, control in settings.items()}

    def parts_of(visit: Visit, values: dict[str, Any]) -> dict[str, str]:
        parts = {key: written(settings[key], value) for key, value in values.items()}
        return {"tab": visit.tab, "photo": strip.key_of(visit.photo.path)} | parts

    def shown(visit: Visit, values: dict[str, Any], stale: list[str] | None = None) -> Any:
        parts = {key: text for key, text in parts_of(visit, values).items() if text != usual[key]}
        return as_value(Update("done", encode(Address(parts, stale))))

    def describe(event: gr.EventData, visit: Visit, *now: Any) -> Any:
        if isinstance(event.target, gr.Tab):
            visit.tab = event.target.id
        return shown(visit, dict(zip(settings, now, strict=True)))

    def follow(event: gr.EventData, visit: Visit, changes: int, *now: Any) -> tuple[Any, ...]:
        asked = usual | choice_in(event, dict[str, str])
        values = dict(zip(settings, now, strict=True))
        stale, before, updates = sorted(asked.keys() - usual), parts_of(visit, values), {}
        for key, control in settings.items():
            if asked[key] != before[key]:
                try:
                    hers = [value for _, value in page.pickers.her_choices(control, visit)]
                    updates[key] = read(control, asked[key], hers)
                except ValueError:
                    updates[key], stale = control.value, [*stale, key]
        photos = strip.by_key(visit)
        for key, known in (("tab", [tab.id for tab in tabs.children]), ("photo", photos)):
            if asked[key] not in known:
                asked[key], stale = usual[key], [*stale, key]
        visit.tab = asked["tab"]
        photo = strip.show(photos[asked["photo"]], visit, changes)
        address = shown(visit, values | updates, stale)
        controls = (updates.get(key, gr.skip()) for key in settings)
        return address, gr.Tabs(selected=asked["tab"]), *photo, *controls

    triggers = [page.photo_changes.change, *(tab.select for tab in tabs.children)]
    controls = list(settings.values())
    triggers += [trigger for control in controls for trigger in changes_of(control)]
    in_turn = UNLISTED | {"trigger_mode": "always_last", "concurrency_id": "address"}
    gr.on(triggers, describe, [page.visit, *controls], view, **in_turn)
    outputs = [view, tabs, *strip.outputs, *controls]
    view.choose(follow, [*strip.state, *controls], outputs, **in_turn)
