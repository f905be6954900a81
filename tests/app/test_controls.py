import inspect
from contextlib import contextmanager

import gradio as gr
import pytest

from tests.app.updates import last_update, usual_values
from vitdemo.app.launch import build
from vitdemo.app.serving.visit import Visit
from vitdemo.app.tabs.attack import curves
from vitdemo.attacks.epsilons import FINE, stops
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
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
        curves, "cached_attack", lambda plan, part: plans.append(plan) or attack_set(plan)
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
