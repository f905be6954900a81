import pickle

from vitdemo.api import models as loaded
from vitdemo.app.launch import build
from vitdemo.app.serving.visit import Visit
from vitdemo.app.warm import examples


def test_after_warm_every_view_has_its_example_with_no_model(vitdemo, tiny_catalog, monkeypatch):
    ran = vitdemo("warm")
    assert ran.code == 0, ran.err
    tiny_catalog()
    monkeypatch.delattr(loaded, "load")
    page = build(data=None, own=None, device=None, local=False)
    found = dict(examples(page))
    assert all(message.get("cached") for message in found.values())
    assert len({title.split(":")[0] for title, message in found.items() if message["data"]}) == 7
    for view in page.views:
        request = view.request(Visit(), [control.value for control in view.controls])
        assert pickle.loads(pickle.dumps(request)).work is view.work
