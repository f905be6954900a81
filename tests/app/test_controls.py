import inspect

import gradio as gr
import pytest
import torch

import vitdemo
from vitdemo.app.launch import build
from vitdemo.app.serving.visit import Visit
from vitdemo.app.tabs import attack
from vitdemo.attacks.plan import attack_set
from vitdemo.progress import finish
from vitdemo.views.heads import HeadsChoice


@pytest.fixture(scope="module")
def bindings():
    page = build(data=None, own=None, device="cpu", local=False)
    return {binding.name: binding for binding in page.bindings}


def usual_values(binding):
    return {name: control.value for name, control in binding.controls.items()}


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
    values = usual_values(bindings["robustness"]) | {"models": ["cifar10-vit"], "limit": 1} | typed
    request = bindings["robustness"].request(Visit(), values)
    for _ in request.work(request.context, **request.arguments):
        if plans:
            break
    assert plans[0].settings == vitdemo.attack("cifar10-vit", limit=1, **flags).plan.settings


@pytest.mark.parametrize("typed", ["0", "many", "nan"])
def test_a_number_that_cannot_be_used_is_named(bindings, typed):
    robustness, visit = bindings["robustness"], Visit()
    visit.tab = robustness.tab
    update = finish(robustness.rerun(visit, **usual_values(robustness) | {"steps": typed}))
    assert update["text"] == '"Steps per epsilon" must be from 1 to 200.'


def test_a_views_choice_is_validated_before_it_reaches_the_work(bindings):
    heads, visit = bindings["heads"], Visit()
    visit.tab = heads.tab

    def choose(choice):
        event = gr.EventData(None, {"choice": choice})
        return finish(heads.choose(event, visit, model="cifar10-vit"))

    assert choose({"query": 5})["message"]["query"] == 5
    with pytest.raises(gr.Error, match="cannot be used"):
        choose({"query": "the fifth"})
    assert visit.views["heads"].choice == HeadsChoice(5)


def test_an_error_names_a_box_and_not_a_flag(bindings, tmp_path):
    audit, visit = bindings["audit"], Visit()
    visit.tab = audit.tab
    torch.save({"weight": torch.zeros(2)}, tmp_path / "mine.pth")
    values = usual_values(audit) | {"weights": str(tmp_path / "mine.pth")}
    assert "“Architecture of a weights file”" in finish(audit.rerun(visit, **values))["text"]
