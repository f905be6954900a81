"""A trained model knows what it has not seen, and learns a new set without forgetting the old."""

import json
import shutil
from io import BytesIO
from zipfile import ZipFile

import pytest
import torch
from PIL import Image

import vitdemo
from tests import tiny
from vitdemo import InputError, audit, classify, evaluate, load
from vitdemo.models.files import checkpoint

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220)}
# In the new set, red things look yellow and green things violet. It has no blue ones.
SHIFTED = {"red": (230, 230, 20), "green": (200, 20, 230)}
SHAPE = {"patch": 8, "width": 32, "depth": 1, "heads": 2, "batch_size": 16}


def write_set(root, colours, count, seed):
    for number, (name, colour) in enumerate(colours.items()):
        (root / name).mkdir(parents=True)
        for index in range(count):
            noise = tiny.noise(1000 * seed + 100 * number + index)
            tinted = Image.blend(noise, Image.new("RGB", (32, 32), colour), 0.6)
            tinted.save(root / name / f"{index}.png")
    return root


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("world")
    for seed, (split, count) in enumerate({"train": 20, "val": 20, "test": 40}.items()):
        write_set(root / "old" / split, COLOURS, count, seed)
    write_set(root / "new", SHIFTED, 12, 5)
    write_set(root / "new-test", SHIFTED, 20, 6)
    vitdemo.train(root / "old", root / "base", epochs=8, learning_rate=3e-3, device="cpu", **SHAPE)
    return root


def share_unfamiliar(model, images):
    flags = [image.unfamiliar for image in classify(model, images).images]
    return sum(flags) / len(flags)


def test_images_like_its_own_are_familiar_and_others_are_not(world):
    assert share_unfamiliar(world / "base", world / "old/test") < 0.15
    assert share_unfamiliar(world / "base", world / "new") == 1
    result = classify(world / "base", world / "new/red/0.png")
    assert "only guesses" in str(result)
    assert "unlike those that" in result.to_dict()["warnings"][0]


def test_the_audit_leads_with_the_shift_and_blames_no_label(world, tmp_path):
    few = {"sample": 2, "attack_sample": 1}
    found = audit(world / "base", world / "new-test", out=tmp_path / "report.html", **few)
    assert found.summary.startswith("100% of these images (40 of 40) are unfamiliar")
    assert "falls from 100% on the model's own validation images" in found.summary
    assert (found.suspect_labels, found.shift.unfamiliar.count) == ([], 40)
    assert "wrong label" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "unfamiliar" not in audit(world / "base", world / "old", **few).summary


@pytest.mark.parametrize("settings", [{}, {"epochs": 30, "learning_rate": 0.03}])
def test_without_the_old_images_it_keeps_its_classes_and_what_it_knew(world, tmp_path, settings):
    result = vitdemo.train(world / "new", tmp_path / "tuned", model=world / "base", **settings)
    assert load(result.model).labels == ("blue", "green", "red")
    assert evaluate(result.model, world / "old").accuracy >= 0.97
    assert evaluate(result.model, world / "new-test").accuracy >= 0.95
    [score] = result.sets
    assert score.before.accuracy <= 0.5 < score.after.accuracy
    assert any("forgetting cannot be measured" in notice for notice in result.notices)
    assert share_unfamiliar(result.model, world / "new-test") < 0.25
    assert share_unfamiliar(result.model, world / "old/test") < 0.15


@pytest.mark.parametrize("flags", ["", "--tune lora --epochs 2"])
def test_with_both_sets_it_reports_each(world, vitdemo, tmp_path, flags):
    sets, out = (world / "new", world / "old"), tmp_path / "tuned"
    command = ("train", "classifier", *sets, "--model", world / "base", "--out", out, "--json")
    new, old = vitdemo(*command, *flags.split()).json["sets"]
    assert (new["data"], old["data"], old["before"]["accuracy"]) == ("new", "old", 1)
    assert old["after"]["accuracy"] == evaluate(out, world / "old", split="val").accuracy
    assert new["cross_validated"] == (not flags)


def test_a_trunk_that_is_trained_without_the_old_images_gets_a_warning(world, tmp_path):
    result = vitdemo.train(world / "new", tmp_path, model=world / "base", tune="lora", epochs=1)
    assert "train on both sets together" in " ".join(result.warnings)
    assert load(tmp_path).feature_summary is None  # it would call every blue thing unfamiliar


def test_a_new_head_on_request_or_for_a_class_that_the_base_lacks(world, tmp_path):
    vitdemo.train(world / "new", tmp_path / "asked", model=world / "base", new_head=True)
    assert load(tmp_path / "asked").labels == ("green", "red")
    other = write_set(tmp_path / "other", {"Red": SHIFTED["red"], "pink": SHIFTED["green"]}, 3, 7)
    result = vitdemo.train(other, tmp_path / "pink", model=world / "base")
    assert load(result.model).labels == ("Red", "pink")
    assert any("does not know pink" in notice for notice in result.notices)


def test_one_class_of_the_base_is_enough_and_a_number_names_none(world, tmp_path):
    one = write_set(tmp_path / "one", {"RED": SHIFTED["red"]}, 4, 8)
    assert len(load(vitdemo.train(one, tmp_path / "a", model=world / "base").model).labels) == 3
    numbers = write_set(tmp_path / "numbers", {"0": COLOURS["red"], "1": COLOURS["blue"]}, 3, 9)
    vitdemo.train(numbers, tmp_path / "b", model=world / "base")
    assert load(tmp_path / "b").labels == ("0", "1")


def test_a_zip_to_hand_out_opens_and_holds_no_record_of_the_photos(world, tmp_path):
    ZipFile(BytesIO(checkpoint.zipped(world / "base"))).extractall(tmp_path)
    assert "trained_on" not in json.loads((tmp_path / "config.json").read_bytes())
    assert not (tmp_path / "resume.pt").exists()
    assert share_unfamiliar(tmp_path, world / "new") == 1


def test_a_damaged_summary_or_another_models_is_named(world, tmp_path):
    folder = shutil.copytree(world / "base", tmp_path / "copy")
    summary = checkpoint.read_summary(folder).as_tensors()
    narrow = {name: t[..., :5] if t.ndim else t for name, t in summary.items()}
    checkpoint.write_summary(folder, checkpoint.FeatureSummary.from_tensors(narrow))
    with pytest.raises(InputError, match="belongs to another model"):
        load(folder)
    (folder / checkpoint.SUMMARY).write_bytes(b"torn")
    with pytest.raises(InputError, match="is damaged"):
        load(folder)
    (folder / checkpoint.SUMMARY).unlink()
    torch.testing.assert_close(load(folder).state_dict(), load(world / "base").state_dict())
