import inspect
import shutil
from contextlib import contextmanager

import gradio as gr
import pytest
import timm
import torch

from tests.app.updates import last_update, usual_values
from vitdemo.app.launch import build
from vitdemo.app.serving.context import OWN
from vitdemo.app.serving.visit import Visit
from vitdemo.app.tabs import attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import FINE, AttackSettings, stops
from vitdemo.progress import finish
from vitdemo.views.heads import HeadsChoice


@pytest.fixture(scope="module")
def bindings():
    page = build(data=None, own=None, device="cpu", local=False)
    return {binding.name: binding for binding in page.bindings}


def test_every_work_takes_its_controls_by_name(bindings):
    for binding in bindings.values():
        request = binding.request(Visit(), usual_values(binding))
        bound = inspect.signature(binding.work).bind(request.context, **request.arguments)
        assert bound.args == (request.context,)


@pytest.mark.parametrize(
    "flags", [{}, {"thorough": True}, {"thorough": True, "steps": 2, "restarts": 0}]
)
def test_the_tab_attacks_with_the_settings_of_the_command(bindings, monkeypatch, flags):
    plans = []
    monkeypatch.setattr(
        attack, "cached_attack", lambda plan: plans.append(plan) or attack_set(plan)
    )
    typed = {name: value if name == "thorough" else str(value) for name, value in flags.items()}
    values = (
        usual_values(bindings["robustness"]) | {"models": ["cifar10-vit"], "limit": "1"} | typed
    )
    request = bindings["robustness"].request(Visit(), values)
    for _ in request.work(request.context, **request.arguments):
        if plans:
            break
    assert plans[0].settings == AttackSettings.of(epsilons=stops("linf", FINE), **flags)


@pytest.mark.parametrize("typed", ["0", "many", "nan"])
def test_a_number_that_cannot_be_used_is_named(bindings, typed):
    robustness, visit = bindings["robustness"], Visit()
    visit.tab = robustness.tab
    update = finish(robustness.rerun(visit, **usual_values(robustness) | {"steps": typed}))
    assert update["text"] == '"Steps per epsilon" must be from 1 to 200.'


def test_a_change_that_a_later_one_overtakes_is_dropped(bindings, monkeypatch):
    robustness, visit, shown = bindings["robustness"], Visit(), []
    visit.tab, lock = robustness.tab, robustness._starting

    def change(**typed):
        values = usual_values(robustness) | typed
        shown.append(finish(robustness.refresh(gr.EventData(None, {}), visit, **values)))

    @contextmanager
    def overtaken():
        monkeypatch.setattr(robustness, "_starting", lock)
        change(restarts="99")
        yield

    monkeypatch.setattr(robustness, "_starting", overtaken())
    change(steps="0")
    assert (shown[0]["text"], shown[1]) == ('"Restarts" must be from 0 to 10.', gr.skip())


def test_a_views_choice_is_validated_before_it_reaches_the_work(bindings):
    heads, visit = bindings["heads"], Visit()
    visit.tab = heads.tab

    def choose(choice):
        event = gr.EventData(None, {"choice": choice})
        return last_update(heads.choose(event, visit, model="cifar10-vit"))

    subject = choose({})["message"]["subject"]
    assert choose({"subject": subject, "query": 5})["message"]["query"] == 5
    with pytest.raises(gr.Error, match="cannot be used"):
        choose({"query": "the fifth"})
    assert visit.views["heads"].choice == HeadsChoice(subject, 5)


@pytest.fixture
def audited(bindings, tmp_path, colours):
    """The last update of the audit, given its uploads and boxes by name, and the visit."""
    torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), tmp_path / "mine.pth")
    shutil.make_archive(tmp_path / "set", "zip", colours)
    shutil.make_archive(tmp_path / "loose", "zip", colours / "red")
    audit, visit = bindings["audit"], Visit()
    visit.tab = audit.tab

    def run(**given):
        files = {key: str(tmp_path / given[key]) for key in given.keys() & {"weights", "zipped"}}
        return last_update(audit.rerun(visit, **usual_values(audit) | given | files)), visit

    return run


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"weights": "mine.pth"}, "Give “Architecture of a weights file”"),
        ({"weights": "mine.pth", "arch": "test_vit"}, "Check “Architecture of a weights file”"),
        ({"weights": "set.zip", "zipped": "mine.pth"}, "Put it under “Your images”"),
        ({"zipped": "mine.pth"}, "Put it under “Your weights”"),
        ({"zipped": "set.zip"}, "Upload the weights that go with these images"),
        ({"zipped": "loose.zip"}, "Sort them into a folder for each class"),
        ({"weights": "mine.pth", "arch": "net.py:Net"}, "The page runs nobody's code"),
    ],
)
def test_a_wrong_upload_is_told_what_to_do_on_this_page(audited, given, advice):
    assert advice in audited(**given)[0]["text"]


def test_the_model_that_was_last_audited_is_hers_and_a_cnn_is_no_error(audited, bindings, tmp_path):
    shutil.copy(tmp_path / "mine.pth", tmp_path / "second.pth")
    for name in ("mine.pth", "second.pth"):
        update, visit = audited(weights=name, zipped="set.zip", arch="test_resnet", size="32")
        assert (update["status"], visit.own.title) == ("done", name)
    visit.tab = "attention"
    update = last_update(bindings["heads"].rerun(visit, model=OWN))
    assert (update["status"], update["message"]) == ("done", None)
    assert "second.pth has no global attention" in update["notices"][-1]
