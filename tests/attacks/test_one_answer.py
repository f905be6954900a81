"""The curve, the close-up, the files and the transfer all come of one search."""

import csv
import shutil
from dataclasses import replace
from io import BytesIO

import pytest
import torch
from PIL import Image

import vitdemo
from vitdemo.attacks import saving
from vitdemo.attacks.closeup import closeup, closeup_of_photo
from vitdemo.attacks.epsilons import stops
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.plan import plan_attack, plan_photo
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.images import to_pixels
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.progress import finish

CIFAR = vitdemo.load("cifar10-vit", device="cpu")


def up_close(plan):
    outcomes = finish(attack_set(plan)).outcomes
    return [finish(closeup(plan, *pair)) for pair in zip(plan.items, outcomes, strict=True)]


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("attack", ["pgd", "fgsm", "noise"])
def test_a_closeup_says_what_its_tile_says_at_every_stop(attack, norm):
    settings = AttackSettings(attack, stops(norm, 2), norm)
    plan = replace(plan_attack(CIFAR, open_set(BUNDLED).sample(4), settings), kept=4)
    for found in up_close(plan):
        assert tuple(frame.top[0].index for frame in found.frames) == found.outcome.predictions
        distances = torch.tensor([frame.distance for frame in found.frames])
        assert (distances <= torch.tensor(settings.epsilons) + 1e-3).all()
        assert found.file or attack != "pgd" or not found.outcome.breaks_at
        if found.file:
            file = Image.open(BytesIO(found.file.png))
            distance = NORMS[norm].ball.size((to_pixels(file) - plan.pixels(found.item))[None])
            assert distance <= NORMS[norm].radius(found.file.epsilon) + 1e-5
            assert vitdemo.classify(CIFAR, file).top[0].index == found.file.predicted
            assert found.file.predicted != found.item.target


def test_a_photo_can_be_made_to_become_a_class():
    cat, truck = vitdemo.open_image(CIFAR10 / "cat/00.png"), CIFAR.labels.index("truck")
    (found,) = up_close(plan_photo(CIFAR, cat, AttackSettings(), truck))
    reached = [frame.top[0].label == "truck" for frame in found.frames]
    assert reached.index(True) == found.outcome.breaks_at > 0
    assert found.file.predicted == truck
    (already,) = up_close(plan_photo(CIFAR, cat, AttackSettings(), CIFAR.labels.index("cat")))
    assert (already.outcome.breaks_at, already.file) == (0, None)


@pytest.mark.parametrize("defence", ["bits:3", "noise:0.02"])
def test_a_closeup_of_a_photo_is_scored_behind_the_defence(defence):
    cat = vitdemo.open_image(CIFAR10 / "cat/00.png")
    settings = AttackSettings(epsilons=(0, 0.25, 4, 16), defence=defence)
    found = finish(closeup_of_photo(CIFAR, cat, settings))
    answers = [CIFAR.labels.index(frame.answer) for frame in found.frames]
    assert tuple(answers) == found.outcome.predictions
    assert (found.fooled[0], found.fooled[-1]) == (False, True)
    file = to_pixels(Image.open(BytesIO(found.file.png))).repeat(9, 1, 1, 1)
    torch.manual_seed(0)
    assert CIFAR(found.plan.defence(file)).argmax(1).mode().values != found.item.target


@pytest.mark.parametrize("size", [(20, 20), (300, 451)])
def test_the_file_still_fools_a_model_that_resizes_and_crops(saved, size):
    model = vitdemo.load(saved("timm"), device="cpu")
    photo = vitdemo.open_image(PHOTOS["cat"]).resize(size[::-1])
    (found,) = up_close(plan_photo(model, photo, AttackSettings(epsilons=(0, 4, 16, 64))))
    top = vitdemo.classify(model, Image.open(BytesIO(found.file.png))).top
    assert top[0].index == found.file.predicted != found.item.target


@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 2), ("l2", 0.25)])
def test_a_set_that_is_saved_at_one_epsilon_scores_as_the_curve_says(tmp_path, norm, epsilon):
    def saved_as(name):
        return vitdemo.attack(CIFAR, BUNDLED, 4, norm=norm, save=tmp_path / name, save_at=epsilon)

    found = saved_as("set.pt")
    file, point = torch.load(tmp_path / "set.pt"), found.curve[1]
    clean = torch.stack(list(map(found.plan.pixels, found.plan.items)))
    assert NORMS[norm].ball.size(file["pixels"] - clean).max() <= NORMS[norm].radius(epsilon) + 1e-5
    scored = vitdemo.evaluate(CIFAR, (file["pixels"], file["labels"]))
    assert scored.accuracy == found.saved_accuracy == point.accuracy < found.clean_accuracy

    as_files = saved_as("set").saved_accuracy
    scored = vitdemo.evaluate(CIFAR, tmp_path / "set")
    assert (scored.count, scored.accuracy) == (20, as_files)
    assert as_files == pytest.approx(point.accuracy, abs=0.11)


def test_a_png_cannot_hold_half_a_level(tmp_path):
    with pytest.raises(vitdemo.InputError, match=r"A PNG cannot hold 0\.5/255"):
        vitdemo.attack(CIFAR, save=tmp_path / "set", save_at=0.5)
    with pytest.raises(vitdemo.InputError, match="needs a place"):
        vitdemo.attack(CIFAR, save_at=1)


@pytest.mark.parametrize("exists", [True, False])
def test_an_interrupted_save_leaves_nothing_in_the_way(tmp_path, monkeypatch, exists):
    options = {"limit": 3, "save": tmp_path / ("" if exists else "new/out"), "norm": "l2"}
    monkeypatch.setenv("VITDEMO_CACHE", str(tmp_path.with_suffix(".cache")))
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(shutil, "rmtree", lambda *_, **__: None)
        killed.setattr(saving, "as_csv", lambda _: 1 / 0)
        vitdemo.attack(CIFAR, **options)
    assert not list(options["save"].glob("[!.]*"))
    vitdemo.attack(CIFAR, **options)
    with (options["save"] / "breaking.csv").open() as table:
        assert [row["norm"] for row in csv.DictReader(table)] == ["l2"] * 3


def test_transfer_has_each_models_own_curve_on_its_diagonal(vitdemo, tmp_path):
    names, flags = ("cifar10-vit", "cifar10-vit-robust"), (BUNDLED, "--epsilons", "2,8", "--json")
    found = vitdemo("transfer", *names, *flags, "--out", tmp_path / "t.csv").json
    for at, name in enumerate(names):
        own = [
            point["accuracy"] for point in vitdemo("attack", *flags, "--model", name).json["curve"]
        ]
        assert found["accuracy"][at][at] == own
        assert found["accuracy"][1 - at][at][0] == own[0]
        assert found["accuracy"][1 - at][at][-1] > own[-1]
    assert found["accuracy"][1][0][-1] < found["accuracy"][1][0][0]
    assert len((tmp_path / "t.csv").read_text("utf-8").splitlines()) == 1 + 2 * 2 * 3
    assert vitdemo("transfer", names[0], BUNDLED).refused("two models")
