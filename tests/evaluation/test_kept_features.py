"""The features that are kept of a whole set do not hold on to the tokens that they came from."""

import pytest

from tests import tiny
from vitdemo.data.labelled import open_set
from vitdemo.evaluation.classifier import predict
from vitdemo.progress import finish


@pytest.mark.parametrize("variant", ["plain", "own", "registers", "no-cls"])
def test_in_the_audit(tmp_path, variant):
    kept = []
    finish(predict(tiny.vit(variant), open_set(tiny.colour_folders(tmp_path, 2)), features=kept))
    assert sum(batch.untyped_storage().nbytes() for batch in kept) == 6 * 48 * 4
