"""A stored reply is never served once something that shaped it has changed."""

import shutil
from pathlib import Path

import gradio as gr
import pytest
from safetensors.torch import load_file, save_file

from tests.app.updates import update_of
from vitdemo.api.inputs import operators_model
from vitdemo.app.launch import build
from vitdemo.app.serving import store
from vitdemo.app.serving.context import OWN
from vitdemo.app.serving.visit import Visit
from vitdemo.models.catalog import CATALOG
from vitdemo.progress import finish


def anatomy_of(**options):
    page = build(data=None, device="cpu", local=True, **{"own": None} | options)
    return next(binding for binding in page.bindings if binding.name == "anatomy")


def refreshed(binding, visit, model):
    return finish(binding.refresh(gr.EventData(None, None), visit, model=model))


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy, which the store takes for the package. Clearing its digest stands for a restart."""
    monkeypatch.setattr(store, "PACKAGE", shutil.copytree(store.PACKAGE, tmp_path / "vitdemo"))
    store.package_digest.cache_clear()
    yield store.PACKAGE
    store.package_digest.cache_clear()


def test_a_change_to_any_file_of_the_package_outdates_a_stored_view(package):
    binding = anatomy_of()

    def cached():
        store.package_digest.cache_clear()
        return refreshed(binding, Visit(), "cifar10-vit")["cached"]

    assert (cached(), cached()) == (False, True)
    for pattern in ("*.py", "*.html", "*.css", "*.js", "samples/**/*.png"):
        with next(package.rglob(pattern)).open("ab") as file:
            file.write(b"\n")
        assert not cached(), pattern
    (package / "__pycache__").mkdir(exist_ok=True)
    (package / "__pycache__/new.pyc").touch()
    assert cached()


@pytest.mark.parametrize("operators", [False, True])
def test_after_retraining_to_the_same_path_the_new_model_is_served(tmp_path, operators):
    folder = str(shutil.copytree(CATALOG["cifar10-vit"].source, tmp_path / "mine"))
    binding = anatomy_of(
        own=operators_model(folder, {"device": "cpu"}, None) if operators else None
    )
    name, staying = OWN if operators else folder, Visit()

    def answer(visit):
        update = update_of(refreshed(binding, visit, name))
        return update["message"]["top"][0]["label"], update["cached"]

    before, _ = answer(staying)
    assert answer(Visit()) == (before, True)
    assert refreshed(binding, staying, name) == gr.skip()

    assert before != "frog"
    weights = load_file(file := Path(folder, "model.safetensors"))
    (bias,) = (tensor for key, tensor in weights.items() if key.endswith("head.bias"))
    bias[6] += 100
    save_file(weights, tmp_path / "retrained")
    (tmp_path / "retrained").replace(file)
    assert (answer(staying), answer(Visit())) == (("frog", False), ("frog", True))
