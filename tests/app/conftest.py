import pytest

from tests.app.tiny_catalog import stand_ins
from vitdemo.api import models as loaded
from vitdemo.models.catalog import CATALOG


@pytest.fixture
def tiny_catalog(saved, monkeypatch):
    """Tiny models under the names of the pretrained ones."""

    def forget():
        loaded._load.cache_clear()
        loaded._default.cache_clear()

    for name, entry in stand_ins(saved).items():
        monkeypatch.setitem(CATALOG, name, entry)
    forget()
    yield forget
    forget()
