"""Checkpoints and interrupted runs that release 2a6c224 wrote open and resume."""

import json
from pathlib import Path

import pytest

RUNS = json.loads((Path(__file__).parent / "released/runs.json").read_bytes())


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_answers_as_it_did(vitdemo, name):
    then = RUNS[name]
    now = vitdemo(then["verb"], "images/red/0.png", "--model", name, "--device", "cpu", "--json")
    key = "captions" if then["verb"] == "caption" else "top"
    rows = (answer["images"][0][key] for answer in (now.json, then["answer"]))
    for got, wanted in zip(*rows, strict=True):
        assert {key: got[key] for key in wanted} == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_an_interrupted_run_ends_where_the_releases_unbroken_one_did(vitdemo, released, name):
    def history(folder):
        return json.loads((released / folder / "config.json").read_bytes())["history"]

    out = f"{name}-interrupted"
    assert vitdemo(*RUNS[name]["command"].split(), "--out", out, "--resume").code == 0
    first, *later = history(out)
    # To the last digit, so that epoch was not trained again. Later ones vary with the processor.
    assert first["train_loss"] == history(name)[0]["train_loss"]
    for got, wanted in zip(later, history(name)[1:], strict=True):
        assert got["train_loss"] == pytest.approx(wanted["train_loss"], abs=0.02)
