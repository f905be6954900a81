"""Getting ready beforehand: the models that the page offers, and each view's example."""

from collections.abc import Iterator

from vitdemo.api.models import choose
from vitdemo.app.page import Page
from vitdemo.app.serving.replies import Reply
from vitdemo.app.serving.visit import Visit
from vitdemo.errors import ModelUnavailable
from vitdemo.models.catalog import CATALOG, DEFAULTS


def load_models(device: str | None) -> Iterator[str]:
    """Loads the catalog, but for stand-ins that are not needed. Yields what there is to say."""
    by_default = {DEFAULTS["classifier"][0], *DEFAULTS["zero-shot"], *DEFAULTS["captioner"]}
    named = [(name, entry.kind) for name, entry in CATALOG.items() if name not in by_default]
    for name, kind in (*((None, kind) for kind in DEFAULTS), *named):
        try:
            ref = choose(name, kind, device)
            yield from (*ref.notices, f"{ref.name} is ready.")
        except ModelUnavailable as error:
            yield str(error)


def example_replies(page: Page) -> Iterator[tuple[str, Reply]]:
    """Runs each view as a new visitor finds it, and as its buttons set it."""
    for binding in page.bindings:
        controls, title = binding.controls.items(), f"{binding.tab}: {binding.name}"
        usual = {name: control.value for name, control in controls}
        presets = {name: page.presets.get(control, control.value) for name, control in controls}
        for values in [usual] if presets == usual else [usual, presets]:
            replies = page.runs.follow(binding.request(Visit(), values))
            yield from ((title, reply) for reply in replies if reply)
