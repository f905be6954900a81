import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from vitdemo.attacks.outcome import Outcome
from vitdemo.evaluation.metrics import interval, score
from vitdemo.evaluation.robustness import robustness_curve


@pytest.mark.parametrize(
    ("right", "count", "published"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_the_interval_is_wilsons_as_newcombe_1998_works_it_out(right, count, published):
    assert interval(right, count) == pytest.approx(published, abs=1e-4)


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_the_interval_is_scipys(right, wrong):
    count = max(1, right + wrong)
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert interval(right, count) == pytest.approx(expected, abs=1e-12)


def test_scores_worked_out_on_paper_with_a_class_that_is_only_predicted():
    got = score([0, 0, 0, 3], [0, 0, 2, 0], [1.0, 2.0, 3.0, 6.0], "abcd")
    assert got.confusion == [[2, 1, 0], [0, 0, 0], [1, 0, 0]]
    rows = [(c.index, c.label, c.count, c.precision, c.recall) for c in got.per_class]
    assert rows == [(0, "a", 3, 2 / 3, 2 / 3), (2, "c", 0, 0, 0), (3, "d", 1, 0, 0)]
    assert (got.accuracy, got.loss, got.macro_f1) == pytest.approx((0.5, 3, 1 / 3))


def test_an_image_that_is_right_on_half_of_the_draws_counts_half():
    outcomes = [Outcome(0, (0, 0), (1, share)) for share in (1, 0.5, 0.5)]
    point = robustness_curve(outcomes, (0, 1))[1]
    assert (point.accuracy, point.low, point.high) == (2 / 3, *interval(2, 3))
