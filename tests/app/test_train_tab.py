import base64
import json
import zipfile
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest

from tests.app.test_own_things import page, she  # noqa: F401
from vitdemo.app.tabs import train
from vitdemo.training import side_by_side
from vitdemo.training.designs import DESIGNS, stored_study
from vitdemo.views.learning import LearningChoice


@pytest.fixture
def pupil(she, monkeypatch):  # noqa: F811
    """She has pressed the button. The run is short."""
    schedule = replace(side_by_side.SCHEDULE, epochs=2, batch_size=8)
    monkeypatch.setattr(side_by_side, "SCHEDULE", schedule)
    monkeypatch.setattr(side_by_side, "STEPS_PER_EPOCH", 8)
    she.visit.views["learning"].choice = LearningChoice(requested=True)
    return she


def floats(packed):
    return np.frombuffer(base64.b64decode(packed["$floats"]), np.float32).reshape(packed["shape"])


def test_the_tab_opens_on_the_stored_designs_at_one_budget_and_trains_nothing(she):  # noqa: F811
    curves = she.sees("designs")["message"]["curves"]
    titles = [design.title for design in DESIGNS.values()]
    assert [each["title"] for each in curves] == titles
    assert {len(run.val_loss) for run in stored_study().runs} == {8}
    assert she.sees("learning")["message"] is None


def test_two_designs_learn_her_set_and_can_then_be_compared_on_it(pupil):
    update = pupil.sees("learning", images="set.zip", first="no-positions", second="patch-8")
    assert update["status"] == "done", update["text"]
    first, second = update["message"]["learners"]
    for learner in (first, second):
        losses = floats(learner["losses"])
        assert len(losses) == update["message"]["planned_steps"] == 16
        assert losses[-4:].mean() < losses[0] / 2
        with zipfile.ZipFile(BytesIO(base64.b64decode(learner["checkpoint"]))) as zipped:
            assert json.loads(zipped.read("config.json"))["labels"] == ["blue", "green", "red"]
    assert first["position_similarity"] is None
    assert floats(second["position_similarity"]).diagonal() == pytest.approx([1] * 16, abs=1e-5)

    updates = pupil.page.pickers.turn_to(first["model"], pupil.visit)
    controls = pupil.bindings["comparison"].controls
    values = {name: updates[picker]["value"] for name, picker in controls.items()}
    assert values == {"first": first["model"], "second": second["model"], "data": "set.zip (yours)"}
    anatomy = pupil.sees("anatomy", model=second["model"])
    assert anatomy["message"]["layout"]["grid"] == [4, 4]


def test_it_ends_at_its_time_limit_and_says_so(pupil, monkeypatch):
    monkeypatch.setattr(train, "MAX_SECONDS", 0)
    update = pupil.sees("learning", images="set.zip")
    assert [len(floats(each["losses"])) for each in update["message"]["learners"]] == [1, 1]
    assert "so it ended at 6%" in update["notices"][-1]
    assert pupil.visit.models == {}


def test_one_design_twice_is_refused(pupil):
    assert "two different" in pupil.sees("learning", first="pre-ln", second="pre-ln")["text"]
