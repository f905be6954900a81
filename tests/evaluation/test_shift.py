import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import tiny
from vitdemo import audit
from vitdemo.data.samples import CIFAR10
from vitdemo.evaluation.coverage import coverage_of
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.shift import find_shift

ANSWERS = st.lists(st.tuples(st.booleans(), st.integers(1, 20)), min_size=1, max_size=60)


@given(ANSWERS, st.sampled_from([0.3, 0.6, 0.9]))
def test_the_threshold_is_the_lowest_that_reaches_the_accuracy(answers, target):
    rows = [Row("", 1, int(right), level / 20, 0.0) for right, level in answers]

    def kept(threshold):
        return [row.right for row in rows if row.confidence >= threshold]

    def reaches(right):
        return len(right) >= min(10, len(rows)) and sum(right) / len(right) >= target

    found = coverage_of(rows, target)
    good = [row.confidence for row in rows if reaches(kept(row.confidence))]
    assert (found.reached and found.reached.threshold) == min(good, default=None)
    assert found.curve[-1].coverage == 1
    for point in found.curve:
        right = kept(point.threshold)
        assert (point.count, point.accuracy) == (len(right), sum(right) / len(right))


@pytest.mark.parametrize(
    ("labelled", "predicted", "collapses"), [(20, 70, True), (20, 30, False), (90, 100, False)]
)
def test_a_class_that_is_common_anyway_is_no_collapse(labelled, predicted, collapses):
    def classes(count):
        return [0] * count + [1 + index % 2 for index in range(100 - count)]

    pairs = zip(classes(labelled), classes(predicted), strict=True)
    shift = find_shift(tiny.vit(), [Row("", label, answer, 1.0, 0.0) for label, answer in pairs])
    assert (shift.collapse is not None) == collapses


def test_a_set_with_a_class_that_the_model_lacks_is_scored_on_the_others(tmp_path):
    data = shutil.copytree(CIFAR10, tmp_path / "set")
    (data / "truck").rename(data / "zeppelin")
    found = audit("cifar10-vit", data, sample=1, attack_sample=1)
    assert (found.count, list(found.unknown_classes)) == (18, ["zeppelin"])
    assert any("zeppelin" in warning for warning in found.warnings)
