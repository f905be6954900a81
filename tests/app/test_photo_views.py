"""The work behind the tabs that look inside a model, on tiny models and with no browser."""

from types import SimpleNamespace

import pytest
import torch

import vitdemo
from tests import tiny
from vitdemo.app.serving.context import Context
from vitdemo.app.serving.replies import Progress
from vitdemo.app.serving.visit import open_photo
from vitdemo.app.tabs import attention, attention_classes, compare, features, patches
from vitdemo.data.places import BUNDLED_200
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.explanations import ablation
from vitdemo.explanations.faithfulness import Curves
from vitdemo.explanations.focused_rollout import DISCARD
from vitdemo.models.labels import class_index, imagenet
from vitdemo.notices import About
from vitdemo.views.experiment import ExperimentChoice
from vitdemo.views.heads import HeadsChoice
from vitdemo.views.inside_head import InsideHeadChoice
from vitdemo.views.switches import SwitchesChoice

MODEL, SHIP = "cifar10-vit", CIFAR10 / "ship/01.png"


def context_on(path=SHIP):
    return Context(open_photo(path), "cpu")


def last_message(work):
    messages = [each.message if isinstance(each, Progress) else each for each in work]
    return next((message for message in reversed(messages) if message), None)


def switched(context, choice):
    return last_message(attention_classes.switches(context, model=MODEL, target="", choice=choice))


def test_a_click_on_a_head_gives_the_exact_prediction_and_keeps_the_curve(monkeypatch):
    context = context_on()
    whole = switched(context, SwitchesChoice())
    monkeypatch.delattr(ablation, "probability_without")  # which only the curve needs
    off = ((0, 1), (2, 0))
    altered = switched(context, SwitchesChoice(whole.subject, off))

    logits = vitdemo.trace(MODEL, SHIP, heads_off=off).logits
    assert altered.after == pytest.approx(logits.softmax(0)[whole.target].item(), abs=1e-5)
    assert (altered.before, altered.curve, altered.off) == (whole.after, whole.curve, off)
    assert len(whole.curve) > 2
    assert not torch.allclose(altered.rollout, whole.rollout)


def test_heads_that_were_off_on_another_photo_are_on_again():
    assert switched(context_on(), SwitchesChoice("another photo", ((0, 1),))).off == ()


@pytest.mark.parametrize("query", [None, 9])
def test_both_views_of_heads_open_on_the_same_one(query):
    def heads(choice):
        return last_message(attention.heads(context_on(), model=MODEL, choice=choice))

    subject = heads(HeadsChoice()).subject
    above = heads(HeadsChoice(subject, query))
    choice = InsideHeadChoice(subject, query, layer=-1)
    inside = last_message(attention.inside_head(context_on(), model=MODEL, choice=choice))
    assert inside.choice == InsideHeadChoice(subject, query, *above.opening)


def test_the_menu_of_classes_puts_whole_words_and_synonyms_first():
    model = tiny.vit(labels=tuple(name.split(",")[0] for name in imagenet().label_descriptions()))
    model.label_ids = tuple(imagenet().label_names())
    options = attention_classes.class_options(model)

    def found(typed):
        return [value for _, value in attention_classes.search_classes(options, typed)]

    assert found("dog").index("Maltese dog") < found("dog").index("dogsled")
    assert found("cat").index("tabby") < found("cat").index("catamaran")
    assert found("mountain lion") == ["cougar"]
    assert found("(") == [value for names, value in options if "(" in names]
    assert [class_index(model, value) for _, value in options] == list(range(1000))


def test_scores_near_zero_are_not_better_than_random():
    own, random = Curves((0.001, 0.001), (0.004, 0.004)), Curves((0.002, 0.002), (0.002, 0.002))
    assert own.wins_over(random) == (False, False)


VIEWS = {
    patches.anatomy: {},
    patches.experiment: {"choice": ExperimentChoice()},
    attention.rollout: {"fusion": "mean", "discard": DISCARD},
    attention_classes.class_maps: {"methods": ["rollout"], "target": ""},
    attention_classes.switches: {"target": "", "choice": SwitchesChoice()},
}


@pytest.mark.parametrize("work", VIEWS)
@pytest.mark.parametrize("unfamiliar", [False, True])
def test_a_view_with_a_class_marks_an_unfamiliar_photo(monkeypatch, work, unfamiliar):
    model = tiny.vit()
    model.feature_summary = SimpleNamespace(unfamiliar=lambda _: torch.tensor([unfamiliar]))

    def image_model(*_):
        yield Progress("Loading")
        return model

    monkeypatch.setattr(Context, "image_model", image_model)
    context = context_on()
    assert last_message(work(context, model="tiny", **VIEWS[work])).unfamiliar == unfamiliar
    assert [notice.kind for notice in context.notices] == [About.SHIFT] * unfamiliar
    assert [each.kind for each in vitdemo.explain(model, SHIP).warnings] == [
        About.SHIFT
    ] * unfamiliar


def test_the_second_photo_is_the_one_that_the_menu_names():
    def second(value):
        work = features.features(context_on(), model=MODEL, second=value, choice=HeadsChoice())
        return last_message(work)

    itself, other = second(SHIP), second(PHOTOS["cat"])
    torch.testing.assert_close(itself.there.maps, itself.here.maps)
    assert not torch.allclose(other.there.maps, other.here.maps)


def test_leaf_models_ask_for_leaves_and_are_not_scored_on_cifar():
    context = context_on()
    first, second = compare.LEAF_MODELS
    work = compare.comparison(context, first=first, second=second, data=BUNDLED_200)
    assert last_message(work) is None
    assert context.notices == [compare.NEEDS_LEAVES]
