"""What a visitor uploads, trains or types: where it is offered, who may, and when it goes."""

import base64
import gc
import json
import os
import shutil
import weakref
import zipfile
from pathlib import Path

import gradio as gr
import numpy as np
import pytest
import timm
import torch
from PIL import Image

from tests import tiny
from tests.app.updates import last_update, usual_values
from vitdemo.app.launch import build
from vitdemo.app.serving import uploads
from vitdemo.app.serving.context import DEFAULT
from vitdemo.app.serving.visit import Visit, as_hers, open_photo
from vitdemo.app.tabs.audit import Audited
from vitdemo.data.places import BUNDLED
from vitdemo.data.samples import CIFAR10
from vitdemo.views.new_head import NewHeadChoice

RELEASED = Path(__file__).parents[1] / "contract" / "released"
RESNET = {"arch": "test_resnet", "size": "32"}


@pytest.fixture(scope="module")
def page():
    return build(data=None, own=None, device="cpu", local=False)


class Visitor:
    """Her uploads lie where Gradio would put them."""

    def __init__(self, page, folder):
        self.page, self.folder, self.visit = page, folder, Visit()
        self.bindings = {binding.name: binding for binding in page.bindings}

    def upload_set(self, name):
        self.visit.sets[as_hers(name)] = self.folder / name
        return as_hers(name)

    def sees(self, view, *, weights=None, images=None, **values):
        binding = self.bindings[view]
        self.visit.tab = binding.tab
        if weights:
            values["weights"] = str(self.folder / weights)
        if images:
            values["data"] = self.upload_set(images)
        return last_update(binding.rerun(self.visit, **usual_values(binding) | values))

    def is_offered(self, view, control):
        picker = self.bindings[view].controls[control]
        return [value for _, value in self.page.pickers.her_choices(picker, self.visit)]


@pytest.fixture
def she(page, tmp_path, colours, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    (folder := tmp_path / "uploads" / "0a1b").mkdir(parents=True)
    torch.manual_seed(0)
    network = tiny.stir(timm.create_model("test_resnet", num_classes=3))
    torch.save(network.state_dict(), folder / "mine.pth")
    shutil.make_archive(folder / "set", "zip", colours)
    shutil.make_archive(folder / "loose", "zip", colours / "red")
    shutil.make_archive(folder / "model", "zip", RELEASED, "vit")  # zipped with its folder
    (folder / "cut.zip").write_bytes((folder / "model.zip").read_bytes()[:-40])
    return Visitor(page, folder)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"weights": "mine.pth"}, "“Architecture of a weights file”"),
        ({"weights": "mine.pth", "arch": "test_vit"}, "“Architecture of a weights file”"),
        ({"weights": "set.zip"}, "put it under “Your images”"),
        ({"weights": "cut.zip"}, "cut.zip is damaged"),
        ({"images": "mine.pth"}, "Put it under “Your weights”"),
        ({"images": "set.zip"}, "Upload the weights that go with these images"),
        ({"images": "loose.zip"}, "Sort them into a folder for each class"),
        ({"weights": "mine.pth", "arch": "net.py:Net"}, "The page runs nobody's code"),
    ],
)
def test_a_wrong_upload_is_told_what_to_do_on_this_page(she, given, advice):
    text = she.sees("audit", **given)["text"]
    assert advice in text
    assert "--" not in text
    assert str(she.folder.parent) not in text
    assert str(she.visit.scratch) not in text


@pytest.mark.slow
def test_each_audited_model_is_offered_in_the_other_tabs_and_brings_its_set(she):
    assert she.is_offered("comparison", "first") == []
    for name, options in (("mine.pth", RESNET), ("model.zip", {})):
        update = she.sees("audit", weights=name, images="set.zip", **options)
        assert update["status"] == "done", update["text"]
        assert str(she.visit.scratch) not in json.dumps(update)
    first, second, data = "mine.pth (yours)", "model.zip (yours)", "set.zip (yours)"
    for view, control in (("comparison", "second"), ("robustness", "models"), ("heads", "model")):
        assert she.is_offered(view, control) == [first, second]
    assert she.is_offered("robustness", "data") == [data]
    assert she.is_offered("beams", "model") == []

    updates = she.page.pickers.turn_to(second, she.visit)
    compared = she.bindings["comparison"].controls
    values = {name: updates[picker]["value"] for name, picker in compared.items()}
    assert values == {"first": second, "second": first, "data": data}
    assert she.sees("comparison", **values)["status"] == "done"
    assert "mine.pth has no global attention" in she.sees("heads", model=first)["notices"][-1]

    del she.visit.models[first]
    assert she.page.pickers.turn_to(second, she.visit)[compared["second"]]["value"] == DEFAULT


def test_another_visitor_gets_nothing_of_hers(she, page):
    she.sees("audit", weights="model.zip")
    assert she.sees("anatomy", model="model.zip (yours)")["status"] == "done"
    other = Visitor(page, she.folder)
    assert "Choose from the list" in other.sees("anatomy", model="model.zip (yours)")["text"]


def test_a_typed_model_is_offered_where_its_kind_is_taken(saved, tmp_path):
    she = Visitor(build(data=None, own=None, device="cpu", local=True), tmp_path)
    assert she.sees("anatomy", model=saved("timm"))["status"] == "done"
    assert she.sees("anatomy", model=str(tmp_path / "absent"))["status"] == "error"
    assert she.is_offered("compare", "right") == [saved("timm")]
    assert she.is_offered("beams", "model") == []
    assert she.bindings["heads"].controls["model"] in she.page.pickers.listed(she.visit)
    assert she.page.pickers.listed(she.visit) == gr.skip()


def with_config(folder, **changes):
    config = json.loads((RELEASED / "vit/config.json").read_text())
    for key, value in changes.items():
        config[key] = config[key] | value if isinstance(value, dict) else value
    with zipfile.ZipFile(folder / "changed.zip", "w") as zipped:
        zipped.writestr("config.json", json.dumps(config))
        zipped.write(RELEASED / "vit/model.safetensors", "model.safetensors")
    return "changed.zip"


def test_an_uploaded_model_names_no_path_and_no_absurd_size(she):
    based = with_config(she.folder, architecture="fine-tuned", base=str(RELEASED / "vit"))
    assert "this server does not offer" in she.sees("audit", weights=based)["text"]
    she.visit = Visit()
    deep = with_config(she.folder, vit={"depth": 10**9})
    assert "does not fit its weights" in she.sees("audit", weights=deep)["text"]


def test_a_trained_head_outlasts_a_change_of_zip_and_comes_back_as_an_upload(she, tiny_catalog):
    she.visit.views["new_head"].choice = NewHeadChoice(requested=True)
    head = she.sees("new_head", images="set.zip")["message"]
    assert she.is_offered("audit", "model") == [head["model"]] == ["head for set.zip (yours)"]
    changed = she.bindings["new_head"].refresh(
        gr.EventData(None, {}), she.visit, model="", data=BUNDLED
    )
    assert list(changed) == [gr.skip()]

    (she.folder / "head.zip").write_bytes(base64.b64decode(head["checkpoint"]))
    with zipfile.ZipFile(she.folder / "head.zip") as zipped:
        assert not json.loads(zipped.read("config.json")).get("trained_on")
    she.visit = Visit()
    assert she.sees("audit", weights="head.zip", images="set.zip")["status"] == "done"


def test_a_listed_model_is_adapted_and_keeps_its_classes(she, tmp_path):
    for name in ("cat", "ship"):
        shutil.copytree(CIFAR10 / name, tmp_path / "two" / name)
    shutil.make_archive(she.folder / "two", "zip", tmp_path / "two")
    she.visit.views["new_head"].choice = NewHeadChoice(requested=True, adapts=True)
    update = she.sees("new_head", model="cifar10-vit", images="two.zip")
    assert update["status"] == "done", update["text"]
    assert len(she.visit.models["cifar10-vit for two.zip (yours)"].ref.load().labels) == 10
    assert "the accuracy of cifar10-vit was" in update["notices"][-1]
    assert not any("--" in notice for notice in update["notices"])


@pytest.mark.parametrize("given", [{"weights": "mine.pth", **RESNET}, {"weights": "model.zip"}])
@pytest.mark.slow
def test_uploaded_weights_leave_the_memory_with_their_file(she, given):
    assert she.sees("audit", images="set.zip", **given)["status"] == "done"
    ((value, own),) = she.visit.models.items()
    weights = weakref.ref(next(own.ref.load().parameters()))
    she.page.runs.forget_old_uploads()
    gc.collect()
    assert weights() is not None

    (she.folder / given["weights"]).unlink()  # as Gradio does
    for made in she.visit.scratch.iterdir():
        os.utime(made, (0, 0))
    she.page.runs.forget_old_uploads()
    assert weights() is None
    assert list(she.visit.scratch.iterdir()) == []
    assert f"{given['weights']} is gone" in she.sees("anatomy", model=value)["text"]


def test_all_that_came_of_an_upload_goes_within_two_hours():
    sweeps = 3 * uploads.SWEEP_EVERY  # Gradio's of the file, and ours of the model and its results
    assert uploads.FILE_LIFETIME + uploads.RESULT_LIFETIME + sweeps <= 2 * 3600


def test_a_stored_audit_finds_its_images_again_after_a_restart(she):
    assert she.sees("audit", data=BUNDLED)["status"] == "done"
    later = Visitor(she.page, she.folder)
    assert later.sees("audit", data=BUNDLED)["cached"]
    audited = Audited(**later.visit.views["audit"].saved)
    assert audited.offered_to(later.visit, "cpu") == "cifar10-vit"
    assert audited.example("ship/01.png", she.page.usual, later.visit).path.is_file()


def test_a_dim_16_bit_mistake_is_opened_as_its_audit_read_it(she, tmp_path):
    for label, value in (("dim", 800), ("bright", 60_000)):
        (tmp_path / "deep" / label).mkdir(parents=True)
        Image.fromarray(np.full((8, 8), value, np.uint16)).save(tmp_path / "deep" / label / "0.png")
    shutil.make_archive(she.folder / "deep", "zip", tmp_path / "deep")
    audited = Audited("cifar10-vit", None, she.upload_set("deep.zip"), None)
    mistake = audited.example("dim/0.png", she.page.usual, she.visit)
    assert open_photo(mistake.path, mistake.among).image.getpixel((0, 0)) == (3, 3, 3)
