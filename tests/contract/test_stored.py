"""Checkpoints and interrupted runs that releases 2a6c224 and 2760abd wrote open and resume."""

import json
from pathlib import Path

import pytest

from vitdemo import classify, evaluate, load

RELEASED = Path(__file__).parent / "released"
RUNS = json.loads((RELEASED / "runs.json").read_bytes())
RUNS |= json.loads((RELEASED / "2760abd/runs.json").read_bytes())
pytestmark = pytest.mark.usefixtures("released")


def config_of(folder):
    return json.loads(Path(folder, "config.json").read_bytes())


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_answers_as_it_did(vitdemo, name):
    then = RUNS[name]
    now = vitdemo(then["verb"], "images/red/0.png", "--model", name, "--device", "cpu", "--json")
    key = "captions" if then["verb"] == "caption" else "top"
    rows = (answer["images"][0][key] for answer in (now.json, then["answer"]))
    for got, wanted in zip(*rows, strict=True):
        assert {key: got[key] for key in wanted} == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_an_interrupted_run_ends_where_the_releases_unbroken_one_did(vitdemo, name):
    out = f"{name}-interrupted"
    ran = vitdemo(*RUNS[name]["command"].split(), "--out", out, "--resume")
    assert ran.code == 0, ran.err
    assert config_of(out).get("labels") == config_of(name).get("labels")
    first, *later = config_of(out)["history"]
    first_then, *later_then = config_of(name)["history"]
    # To the last digit, so that epoch was not trained again. Later ones vary with the processor.
    assert first["train_loss"] == first_then["train_loss"]
    for got, wanted in zip(later, later_then, strict=True):
        assert got["train_loss"] == pytest.approx(wanted["train_loss"], abs=0.02)


@pytest.mark.parametrize("name", ["vit", "2760abd/vit"])
def test_an_older_checkpoint_says_that_it_cannot_tell_what_is_unfamiliar(name):
    result = classify(name, "images/red/0.png")
    assert result.to_dict()["images"][0]["unfamiliar"] is None
    assert any("cannot tell" in notice for notice in result.notices)


def test_an_older_run_that_was_stopped_is_not_scored_as_if_whole():
    assert "has done 1 of 3 epochs" in evaluate("2760abd/vit-interrupted", "images").warnings[0]
    assert "has done 1 of 3 epochs" in load("2760abd/captioner-interrupted").notices[-1]
