import pickle

from vitdemo.jobs import shelf
from vitdemo.tabs.app import build
from vitdemo.tabs.visit import Visit
from vitdemo.tabs.warm import examples


def test_after_warm_every_view_has_its_example_with_no_model(vitdemo, tiny_catalog, monkeypatch):
    ran = vitdemo("warm")
    assert ran.code == 0, ran.err
    tiny_catalog()
    monkeypatch.delattr(shelf, "load")
    page = build(data=None, own=None, device=None, local=False)
    found = dict(examples(page))
    assert all(message.get("cached") for message in found.values())
    assert len({title.split(":")[0] for title, message in found.items() if message["data"]}) == 7
    for view in page.views:
        request = view.request(Visit(), [control.value for control in view.controls])
        assert pickle.loads(pickle.dumps(request)).work is view.work
