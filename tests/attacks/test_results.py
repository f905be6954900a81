"""Epsilons as people give them, and what a result holds."""

import csv

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vitdemo
from vitdemo.attacks.epsilons import EPSILONS, FINE, parse_epsilons, stops
from vitdemo.attacks.norms import LINF
from vitdemo.data.places import BUNDLED


@pytest.mark.parametrize(
    ("given_", "meant"),
    [
        ([8 / 255], [8]),
        (8 / 255, [8]),
        ("8/255", [8]),
        ("0, 2 / 255,8/255", [2, 8]),
        (["0.03/255"], [0.03]),
        ([0, 0.5 / 255, 51 / 255], [0.5, 51]),
        (torch.tensor([2, 8]) / 255, [2, 8]),
        (np.float32(4 / 255), [4]),
        (np.linspace(0, 8 / 255, 5), [2, 4, 6, 8]),
        ("1/32", [1 / 32]),
        ("1/3, 0.2", [0.2, 1 / 3]),
        ([0.03, 0.06, 1], [0.03, 0.06, 1]),
        (EPSILONS, EPSILONS[1:]),
        (stops("linf", FINE), stops("linf", FINE)[1:]),
    ],
)
def test_epsilons_mean_what_their_writer_meant(given_, meant):
    assert parse_epsilons(given_, LINF) == (0, *meant)


@given(st.sets(st.integers(1, 50), min_size=1, max_size=4))
def test_whole_levels_are_the_same_with_and_without_the_255(levels):
    assert parse_epsilons([n / 255 for n in levels], LINF) == parse_epsilons(levels, LINF)


@pytest.mark.parametrize("given_", [0.03, "0.031", [0.01, 0.1], [0.0002, 0.01, 0.3, 1.0]])
def test_an_epsilon_that_may_be_in_either_unit_is_asked_about(given_):
    with pytest.raises(vitdemo.InputError, match=r"may be meant on pixels in \[0, 1\]"):
        parse_epsilons(given_, LINF)


@pytest.mark.parametrize(
    "given_", ["", "0", "-1", "nan", "1/0", "256", "1e999999999", range(10**12)]
)
def test_epsilons_that_make_no_sense_are_refused(given_):
    with pytest.raises(vitdemo.InputError, match="epsilons"):
        parse_epsilons(given_, LINF)


@pytest.mark.parametrize("setting", [{"steps": 10**9}, {"restarts": 10**6}])
def test_absurd_effort_is_refused_before_any_model_is_loaded(setting):
    with pytest.raises(vitdemo.InputError, match="must be from"):
        vitdemo.attack("no such model", **setting)


def test_foolboxs_epsilon_gives_the_same_curve_and_says_so():
    theirs, ours = (vitdemo.attack("cifar10-vit", BUNDLED, [e], limit=4) for e in (8 / 255, 8))
    assert theirs.curve == ours.curve
    assert theirs.curve[-1].accuracy == 0
    assert "0.0314 was read as 8/255" in " ".join(theirs.notices)


def test_the_record_is_enough_to_run_it_again():
    first = vitdemo.attack("cifar10-vit", BUNDLED, "1,2", limit=5, seed=3, steps=4).to_dict()
    record = first["record"]
    assert record["version"] == vitdemo.__version__
    names = "model data epsilons attack norm defence thorough steps step_size restarts resolution"
    keywords = {name: record[name] for name in [*names.split(), "split", "limit", "seed"]}
    again = vitdemo.attack(**keywords).to_dict()
    assert (again["images"], again["record"]) == (first["images"], record)


def test_each_images_breaking_epsilon_adds_up_to_the_curve_and_is_in_the_csv(tmp_path):
    found = vitdemo.attack("cifar10-vit", BUNDLED, "0.5,2")
    breaking = [image.breaking_epsilon for image in found.images]
    for point in found.curve:
        right = sum(epsilon is None or epsilon > point.epsilon for epsilon in breaking)
        assert right / 20 == point.accuracy
    assert all(image.predicted != image.label for image in found.images)
    found.save(tmp_path / "curve.csv")
    with (tmp_path / "curve-images.csv").open(encoding="utf-8-sig") as file:
        cells = [row["breaking_epsilon"] for row in csv.DictReader(file)]
    assert [float(cell) if cell else None for cell in cells] == breaking


def test_several_models_give_one_table_and_one_figure(vitdemo, tmp_path):
    names = ["cifar10-vit", "cifar10-vit-robust"]
    flags = ("--model", names[0], "--model", names[1], "--epsilons", "2/255", "--limit", 10)
    found = vitdemo("attack", *flags, "--json", "--out", tmp_path / "both.svg").json
    assert found["models"] == names
    plain, robust = (result["curve"][1]["accuracy"] for result in found["results"])
    assert plain < robust
    assert all(name in (tmp_path / "both.svg").read_text("utf-8") for name in names)
    failed = vitdemo("attack", *flags, "--fail-under", robust, "--out", tmp_path / "both.csv")
    assert (failed.code, f"{robust:.1%}" in failed.out) == (1, True)
    assert len((tmp_path / "both.csv").read_text("utf-8").splitlines()) == 1 + 2 * 2
