import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from vitdemo.attacks.outcome import Outcome
from vitdemo.evaluation.metrics import interval, robustness_curve, score


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_scipys_wilson(count, share):
    right = round(share * count)
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert interval(right, count) == pytest.approx(tuple(expected), abs=1e-6)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5)), min_size=1, max_size=40))
@pytest.mark.filterwarnings("ignore:A single label")
def test_scores_are_scikit_learns(pairs):
    targets, predicted = zip(*pairs, strict=True)
    got = score(targets, predicted, [0.5] * len(pairs), "abcdef")
    present = sorted(set(targets))
    assert got.accuracy == pytest.approx(metrics.accuracy_score(targets, predicted))
    assert got.macro_f1 == pytest.approx(
        metrics.f1_score(targets, predicted, labels=present, average="macro")
    )
    assert got.confusion == metrics.confusion_matrix(targets, predicted).tolist()
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        targets, predicted, zero_division=0
    )
    assert [c.precision for c in got.per_class] == pytest.approx(list(precision))
    assert [c.recall for c in got.per_class] == pytest.approx(list(recall))


def test_unsettled_images_widen_the_curve_instead_of_counting_as_broken():
    outcomes = [Outcome(0, (0, None)), Outcome(0, (0, 0)), Outcome(0, (1, 1))]
    point = robustness_curve(outcomes, (0, 1))[1]
    assert (point.right, point.unsettled, point.accuracy) == (1, 1, 2 / 3)
    assert (point.low, point.high) == (interval(1, 3)[0], interval(2, 3)[1])
