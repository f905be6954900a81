"""The work behind the Attack tab, without a browser."""

import pytest

from tests.app.updates import usual_values
from vitdemo.api import models as loaded
from vitdemo.app.launch import build
from vitdemo.app.serving.context import DEFAULT
from vitdemo.app.serving.replies import Progress
from vitdemo.app.serving.visit import Visit
from vitdemo.app.tabs.attack import curves, remembered
from vitdemo.app.tabs.attack.settings import public_name
from vitdemo.progress import finish
from vitdemo.views.closeup import CloseupChoice
from vitdemo.views.robustness import CurveChoice
from vitdemo.views.transfer import TransferChoice

pytestmark = pytest.mark.usefixtures("tiny_catalog")
BOTH = ["cifar10-vit", "cifar10-vit-robust"]


@pytest.fixture(scope="module")
def bindings():
    page = build(data=None, own=None, device="cpu", local=False)
    return {binding.name: binding for binding in page.bindings if binding.tab == "attack"}


@pytest.fixture
def request_of(bindings):
    def request(view, choice=None, **values):
        visit = Visit()
        visit.views[view].choice = choice
        return bindings[view].request(visit, usual_values(bindings[view]) | values)

    return request


@pytest.fixture
def parts_of_two(monkeypatch):
    monkeypatch.setattr(curves, "part_size", lambda _: 2)


def steps(request):
    return request.work(request.context, **request.arguments)


def messages(request):
    for step in steps(request):
        if message := step.message if isinstance(step, Progress) else step:
            yield message


@pytest.mark.usefixtures("parts_of_two")
def test_a_curve_grows_and_a_new_run_goes_on_from_where_it_was(request_of):
    values = {"models": ["cifar10-vit"], "limit": "6"}
    (first,) = next(messages(request_of("robustness", **values))).series
    assert (first.count, first.planned, first.cached) == (2, 6, False)
    assert [bool(tile.answers) for tile in first.tiles] == [True] * 2 + [False] * 4

    again = [message.series[0] for message in messages(request_of("robustness", **values))]
    assert [series.count for series in again] == [2, 4, 6, 6]
    assert again[0].cached
    assert again[-1].tiles[:2] == first.tiles[:2]


@pytest.mark.usefixtures("parts_of_two")
def test_a_zero_shot_curve_is_there_after_a_restart_before_any_model_loads(
    request_of, tiny_catalog, monkeypatch
):
    monkeypatch.setattr(remembered, "FEWEST_IMAGES", 2)
    opening = next(messages(request_of("robustness", limit="2")))
    assert [series.model for series in opening.series] == ["cifar10-vit"]
    _, before = finish(messages(request_of("robustness", limit="2"))).series

    tiny_catalog()  # which forgets the loaded models
    reopened = next(messages(request_of("robustness", limit="2")))
    assert reopened.series == (before,)
    assert list(reopened.thumbnails) == [tile.name for tile in before.tiles]
    assert len(loaded._load.cache) == 0


def test_a_model_that_does_not_fit_the_set_says_why_and_leaves_the_others_their_curves(request_of):
    card = finish(messages(request_of("robustness", models=["tomato-cnn", BOTH[0]], limit="1")))
    assert [series.model for series in card.series] == ["cifar10-vit"]
    assert "tomato-cnn" in card.models[0].problem
    assert card.models[1].problem is None


def test_a_random_defence_gives_shares_of_draws_and_both_attackers(request_of):
    values = {"models": ["cifar10-vit"], "limit": "1", "steps": "1", "defence": "noise:0.1"}
    defended, plain = finish(messages(request_of("robustness", **values))).series
    assert (len(defended.curve), len(defended.unaware), len(plain.curve)) == (11, 11, 74)
    assert (defended.random, plain.random, plain.unaware) == (True, False, None)
    assert any("draws" in notice for notice in defended.notices)


def test_transfer_scores_the_sliders_epsilon_first_and_agrees_with_the_card(request_of):
    values = {"models": BOTH, "limit": "4", "attacks": ["pgd", "fgsm"]}
    card = finish(messages(request_of("robustness", **values)))
    epsilon = card.stops.epsilons[52]
    asked = request_of("transfer", TransferChoice(CurveChoice("fgsm"), epsilon), **values)
    _, first, *_, last = messages(asked)
    assert [point.epsilon for point in first.curves[0][0]] == [0, epsilon]
    assert last.attack == "FGSM"
    for place, series in enumerate(each for each in card.series if each.attack == "fgsm"):
        assert set(last.curves[place][place]) < set(series.curve)


@pytest.mark.parametrize(
    ("view", "choice"),
    [
        ("transfer", None),
        ("closeup", None),
        ("closeup", CloseupChoice("cifar10-vit", tile="cat/001.png", key="of other settings")),
        ("closeup", CloseupChoice("a model that was taken away")),
    ],
)
def test_work_with_nothing_to_do_ends_before_it_would_get_a_gpu(request_of, view, choice):
    assert list(steps(request_of(view, choice))) == []


def test_the_tab_books_at_most_half_of_a_visitors_quota(bindings, request_of):
    asked = sum(request_of(view).gpu_seconds for view in bindings)
    assert 1.5 * asked <= 120 / 2


def test_no_path_becomes_a_name_in_the_card_or_its_link():
    assert [public_name(name) for name in (DEFAULT, "cifar10-vit")] == [DEFAULT, "cifar10-vit"]
    assert "secret" not in public_name("/home/secret/model")
