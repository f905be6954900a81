import re

import pytest

from tests.app.test_limits import is_picker
from vitdemo.app import link
from vitdemo.app.launch import build
from vitdemo.app.serving import visit as visits
from vitdemo.data.samples import PHOTOS
from vitdemo.models import catalog


@pytest.fixture(scope="module")
def settings(colours):
    return link.settings_of(build(data=str(colours), own=None, device="cpu", local=True))


def test_every_setting_reads_back_as_it_was_written(settings, monkeypatch):
    monkeypatch.setattr(catalog, "at_hand", lambda name: True)
    assert {"attention-model", "captions-width", "attack-models", "your-model-data"} < set(settings)
    for control in settings.values():
        assert (link.read(control, link.written(control, control.value)) or None) == (
            control.value or None
        )


def test_a_link_holds_no_path_and_opens_none(settings, colours):
    assert "your-model-arch" not in settings
    for picker in filter(is_picker, settings.values()):
        hidden = link.written(picker, str(colours))
        assert re.fullmatch(r"own-\w{6}", hidden)
        for text in (str(colours), "someone/model", "cifar10", hidden):
            with pytest.raises(ValueError, match=text):
                link.read(picker, text)


def test_back_returns_to_a_model_that_she_has_brought(settings):
    picker, hers = settings["patches-model"], ["first.pth (yours)", "second.pth (yours)"]
    assert [link.read(picker, link.written(picker, each), hers) for each in hers] == hers


def test_a_link_chooses_no_model_that_would_be_downloaded(settings, monkeypatch):
    monkeypatch.setattr(catalog, "try_to_load_from_cache", lambda *_: None)
    assert link.read(settings["patches-model"], "cifar10-vit") == "cifar10-vit"
    for name in ("vit-b16", "tomato-vit"):  # the second is shipped, but not its base
        with pytest.raises(ValueError, match=name):
            link.read(settings["patches-model"], name)


def test_a_links_photo_stays_though_the_first_example_was_still_being_read(monkeypatch):
    visit, open_photo = visits.Visit(), visits.open_photo

    def while_a_link_is_followed():
        visit.photo = open_photo(PHOTOS["cat"])
        return open_photo()

    monkeypatch.setattr(visits, "open_photo", while_a_link_is_followed)
    assert visit.photo.path == visits.FIRST_PHOTO
    assert visit.photo.path == PHOTOS["cat"]
