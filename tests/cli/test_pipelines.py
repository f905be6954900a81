"""What a script or a CI job does with the commands."""

import csv
import json
import shutil

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests import tiny
from vitdemo import load, open_image
from vitdemo.data.samples import CIFAR10

CIFAR = ("--model", "cifar10-vit", "--limit", 6)


def test_fail_under_sets_the_exit_code_and_still_prints(vitdemo, tmp_path):
    assert vitdemo("evaluate", CIFAR10, *CIFAR, "--fail-under", 0.3).code == 0
    attack = ("attack", *CIFAR, "--epsilons", 16, "--fail-under", 0.3, "--json")
    assert vitdemo(*attack, "--fail-at", "0.1/255").code == 0
    failed = vitdemo(*attack)
    assert (failed.code, json.loads(failed.out)["count"]) == (1, 6)
    assert "At an epsilon of 16, cifar10-vit's accuracy is 0.00%" in failed.err
    shutil.copytree(CIFAR10 / "ship", tmp_path / "set/frog")
    for command in (("evaluate",), ("audit", "--out", tmp_path / "a.html")):
        assert vitdemo(*command, tmp_path / "set", *CIFAR, "--fail-under", 0.5).code == 1


def test_two_models_are_compared_and_never_confused(vitdemo, tmp_path):
    names = ("cifar10-vit", "cifar10-vit-robust")
    found = vitdemo("compare", *names, CIFAR10, "--json", "--out", tmp_path / "d.csv").json
    assert found["accuracy"] == [
        vitdemo("evaluate", CIFAR10, "--model", n, "--json").json["accuracy"] for n in names
    ]
    assert (
        len((tmp_path / "d.csv").read_text("utf-8").splitlines())
        == 1 + found["only_first"] + found["only_second"]
    )
    assert vitdemo("evaluate", CIFAR10, "--model", names[0], "--model", names[1]).refused("twice")


@pytest.mark.parametrize("zipped", [False, True])
def test_a_folder_is_classified_and_captioned_and_the_captions_scored(
    vitdemo, saved, tmp_path, zipped
):
    folder = tiny.captioned_colours(tmp_path / "photos", 1)
    (folder / "red/broken.png").write_text("words")
    given = shutil.make_archive(tmp_path / "photos", "zip", folder) if zipped else folder
    ran = vitdemo("classify", given, "--model", saved("timm"), "--out", tmp_path / "classes.csv")
    assert "red/broken.png is not an image" in ran.err
    with (tmp_path / "classes.csv").open(encoding="utf-8-sig") as table:
        files = [row["file"].removeprefix(f"{folder}/") for row in csv.DictReader(table)]
    assert files == ["blue/0.png", "green/0.png", "red/0.png"]

    said = vitdemo(
        "caption",
        given,
        "--model",
        saved("blip"),
        "--begin",
        "a",
        "--out",
        tmp_path / "said.csv",
        "--json",
    )
    (tmp_path / "said.json").write_text(said.out)
    scores = [
        vitdemo("score-captions", tmp_path / f"said.{kind}", folder / "captions.csv", "--json").json
        for kind in ("csv", "json")
    ]
    assert scores[0] | {"record": None} == scores[1] | {"record": None}
    assert scores[0]["count"] == 3


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_a_small_set_gets_scikit_learns_head_and_is_cross_validated(
    vitdemo, saved, tmp_path, classes
):
    data, out = tiny.colour_folders(tmp_path / "set", 6, classes), tmp_path / "run"
    found = vitdemo(
        "train", "classifier", data, "--out", out, "--model", saved("dinov2"), "--json"
    ).json
    assert (found["cross_validated"], found["val_count"]) == (True, 6 * len(classes))
    assert found["val_low"] < found["val_accuracy"] == 1

    trunk, model, files = (
        load(saved("dinov2"), device="cpu"),
        load(out, device="cpu"),
        sorted(data.rglob("*.png")),
    )
    features = np.concatenate([trunk(trunk.view(open_image(file))) for file in files])
    peer = LogisticRegression(max_iter=5000).fit(features, [file.parent.name for file in files])
    new = tiny.noise(999)
    assert model(model.view(new)).softmax(1).numpy() == pytest.approx(
        peer.predict_proba(trunk(trunk.view(new)).numpy()), abs=0.01
    )
    scored = vitdemo("evaluate", data, "--model", out, "--json").json
    assert (scored["seen_in_training"], scored["unseen"]) == (len(files), None)
