"""Getting ready beforehand: the models that the page offers, and each view's example."""

from collections.abc import Iterator
from itertools import product

from vitdemo.api.models import choose
from vitdemo.app.page import Page
from vitdemo.app.serving.replies import Reply
from vitdemo.app.serving.visit import FIRST_PHOTO, Visit, open_photo
from vitdemo.data.places import CIFAR10_TEST, locate
from vitdemo.data.samples import PHOTOS
from vitdemo.errors import InputError
from vitdemo.models.catalog import CATALOG, DEFAULTS
from vitdemo.progress import say


def load_models(device: str | None) -> Iterator[str]:
    """Loads the catalog, and yields what there is to say. A stand-in may be asked for by name."""
    defaults = {first for first, *_ in DEFAULTS.values()}
    named = [(name, entry.kind) for name, entry in CATALOG.items() if name not in defaults]
    for name, kind in (*((None, kind) for kind in DEFAULTS), *named):
        try:
            ref = choose(name, kind, device, for_page=True)
            yield from (*ref.notices, f"{ref.name} is ready.")
        except InputError as error:  # it cannot be downloaded, or its files are damaged
            yield str(error)


def example_replies(page: Page) -> Iterator[tuple[str, Reply]]:
    """Runs each view on every example photo, as a new visitor finds it and as buttons set it."""
    for binding in page.bindings:
        controls, title = binding.controls.items(), f"{binding.tab}: {binding.name}"
        usual = {name: control.value for name, control in controls}
        presets = {name: page.presets.get(control, control.value) for name, control in controls}
        settings = [usual] if presets == usual else [usual, presets]
        photos = list(PHOTOS.values()) if binding.uses_photo else [FIRST_PHOTO]
        for values, photo in product(settings, photos):
            visit = Visit()
            visit.photo = open_photo(photo)
            visit.views[binding.name].choice = page.first_choices.get(binding.name)
            replies = page.runs.follow(binding.request(visit, values))
            about = f"{title}, {photo.stem}" if binding.uses_photo else title
            yield from ((about, reply) for reply in replies if reply)


def prepare_space(page: Page) -> None:
    """A Space's disk is empty after each restart. This fills it, at no cost to any visitor."""
    for title, reply in example_replies(page):
        if reply.update.status == "error":
            say(f"{title}: {reply.update.text}")
    try:
        locate(CIFAR10_TEST)
    except InputError as error:
        say(str(error))
