"""Getting ready beforehand: the models that the page offers, and each view's example."""

from collections.abc import Iterator

from vitdemo.api.models import choose
from vitdemo.app.page import Page
from vitdemo.app.serving.visit import Visit
from vitdemo.app.serving.work import Message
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


def examples(page: Page) -> Iterator[tuple[str, Message]]:
    """Runs each view as a new visitor finds it, and as its buttons set it. Yields its messages."""
    for view in page.views:
        usual = [control.value for control in view.controls]
        presets = [page.presets.get(c, c.value) for c in view.controls]
        for values in [usual] if presets == usual else [usual, presets]:
            news = page.runs.follow(view.request(Visit(), values))
            yield from ((f"{view.tab}: {view.name}", message) for message in news if message)
