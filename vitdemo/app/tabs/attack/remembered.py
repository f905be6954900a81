"""A zero-shot model's curve as the card last drew it.

The cache holds its sweep too, but only the loaded model can say which one that is. Loading takes
many seconds, and the card has to open at once.
"""

from pydantic import TypeAdapter

from vitdemo.api import cache
from vitdemo.app.serving.context import DEFAULT, Context
from vitdemo.app.serving.store import package_digest
from vitdemo.app.tabs.attack.settings import Options
from vitdemo.data.places import BUNDLED, BUNDLED_200
from vitdemo.models import catalog
from vitdemo.views.robustness import AttackedModel, Series

FEWEST_IMAGES = 20  # the card does better to open on another model than on a shorter curve
_ENTRY = TypeAdapter(tuple[AttackedModel, Series])


def read(context: Context, options: Options, name: str) -> tuple[AttackedModel, Series] | None:
    key = _key(context, options, name)
    entry = key and cache.read(key)
    return _ENTRY.validate_json(entry) if entry else None


def write(
    context: Context, options: Options, name: str, model: AttackedModel, series: Series
) -> None:
    if series.count >= FEWEST_IMAGES and (key := _key(context, options, name)):
        cache.write(key, _ENTRY.dump_json((model, series)))


def zero_shot_stamps(name: str) -> list[str]:
    """Of the catalog's zero-shot models that a picker's value may mean. Empty if not downloaded."""
    meant = catalog.DEFAULTS["zero-shot"] if name == DEFAULT else (name,)
    return [catalog.stamp(each) for each in meant if each in catalog.names("zero-shot")]


def _key(context: Context, options: Options, name: str) -> str | None:
    """None for a visitor's own model or set, whose files may change."""
    stamps = zero_shot_stamps(name)
    if not any(stamps) or options.data not in (BUNDLED, BUNDLED_200):
        return None
    curve = options.key(options.curves[0])
    return cache.key_of((package_digest(), name, stamps, context.device, curve))
