"""Models whose gradients mislead have to be found out, and honest ones left in peace."""

import pytest

import vitdemo
from tests import misleading

CASES = {
    "single step": (misleading.single_step, "linf", 76.5),
    "rounding": (misleading.rounding, "linf", 38.25),
    "rounding, L2": (misleading.rounding, "l2", 1.0),
}


def attacked(model, norm, epsilon, count, **options):
    pixels, classes = misleading.digits("val")
    found = vitdemo.attack(
        model(), (pixels[:count], classes[:count]), epsilon, norm=norm, **options
    )
    return found.curve[-1].accuracy, " ".join(w for w in found.warnings if "masked" in w)


@pytest.mark.parametrize("case", CASES)
def test_the_default_attack_warns(case):
    assert "Do not believe this curve: use thorough=" in attacked(*CASES[case], 100)[1]


@pytest.mark.parametrize(
    "case", ["single step", *(pytest.param(c, marks=pytest.mark.slow) for c in [*CASES][1:])]
)
def test_the_thorough_attack_warns_and_gets_further(case):
    usual, _ = attacked(*CASES[case], 100)
    thorough, warning = attacked(*CASES[case], 100, thorough=True)
    assert "More was spent there" in warning
    assert thorough < usual - 0.05


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 25), ("l2", 0.8)])
def test_an_honest_model_raises_no_such_warning(norm, epsilon, thorough):
    accuracy, warning = attacked(misleading.honest, norm, epsilon, 100, thorough=thorough)
    assert (0.1 < accuracy < 0.9, warning) == (True, "")


@pytest.mark.slow
def test_closing_in_from_outside_breaks_what_random_starts_leave(monkeypatch):
    def accuracy():
        return attacked(misleading.single_step, "l2", 1.5, 100, thorough=True)[0]

    with_it = accuracy()
    monkeypatch.setattr("vitdemo.attacks.thorough.OUTSIDE", 0)
    assert with_it < accuracy()
