import pickle
import shutil
from dataclasses import replace

import pytest

from vitdemo.api import models as loaded
from vitdemo.app.launch import build
from vitdemo.app.serving.visit import Visit
from vitdemo.app.warm import example_replies, load_models
from vitdemo.models.catalog import CATALOG


def test_a_damaged_model_is_named_and_does_not_end_the_start(tiny_catalog, tmp_path, monkeypatch):
    damaged = shutil.copytree(CATALOG["cifar10-vit-robust"].source, tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut short")
    entry = replace(CATALOG["cifar10-vit-robust"], source=str(damaged))
    monkeypatch.setitem(CATALOG, "cifar10-vit-robust", entry)
    lines = list(load_models("cpu"))
    assert sum("damaged" in line for line in lines) == 1
    assert "tomato-cnn is ready." in lines


@pytest.mark.slow
def test_after_warm_every_view_has_its_example_with_no_model(vitdemo, tiny_catalog, monkeypatch):
    ran = vitdemo("warm")
    assert ran.code == 0, ran.err
    tiny_catalog()
    monkeypatch.delattr(loaded, "load")
    page = build(data=None, own=None, device=None, local=False)
    found = {title: reply.update for title, reply in example_replies(page)}
    assert all(update.cached for update in found.values())
    assert len({title.split(":")[0] for title, update in found.items() if update.message}) >= 8
    for binding in page.bindings:
        values = {name: control.value for name, control in binding.controls.items()}
        assert pickle.loads(pickle.dumps(binding.request(Visit(), values))).work is binding.work
