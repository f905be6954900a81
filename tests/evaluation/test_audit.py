import csv
import re
import shutil

import pytest
import torch
from PIL import Image

from tests import tiny
from vitdemo import audit, open_image
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.evaluation.metrics import calibration
from vitdemo.evaluation.shortcuts import copies, guessed_from_borders, thumbnail

HOSTILE = "=<img src=x onerror=alert(1)>.png"


def test_calibration_worked_out_on_paper():
    result = calibration([1.0, 0.9, 0.62, 0.68], [True, False, True, True])
    assert [(each.count, each.accuracy) for each in result.bins] == [(2, 1), (2, 0.5)]
    assert result.error == pytest.approx((0.35 + 0.45) / 2)


def test_a_smaller_recompressed_photo_is_a_copy_and_no_other_is(tmp_path):
    photos = list(map(open_image, PHOTOS.values()))
    photos[1].reduce(2).save(tmp_path / "copy.jpg", quality=60)
    small = torch.stack(
        [thumbnail(photo) for photo in (*photos, open_image(tmp_path / "copy.jpg"))]
    )
    assert copies(small, small) == [(len(photos), 1)]
    assert copies(small[-1:], small[:-1]) == [(0, 1)]


@pytest.mark.parametrize("telling", [True, False])
def test_borders_give_labels_away_only_where_they_differ(telling):
    def image(number):
        colour, noise = Image.new("RGB", (32, 32), tiny.LABELS[number % 3]), tiny.noise(number)
        outer, inner = (colour, noise) if telling else (noise, colour)
        outer.paste(inner.crop((4, 4, 28, 28)), (4, 4))
        return thumbnail(outer)

    small, classes = torch.stack([image(n) for n in range(300)]), torch.arange(300) % 3
    accuracy = (guessed_from_borders(small, small, classes) == classes).float().mean()
    # Chance is a third. Below it, an image's own class would be kept from the vote.
    assert accuracy == pytest.approx(1 if telling else 1 / 3, abs=0 if telling else 0.08)


def test_the_vote_is_of_the_five_nearest_borders_and_a_tie_goes_to_the_nearer():
    def grey(*levels):
        return torch.stack([thumbnail(Image.new("RGB", (16, 16), (n,) * 3)) for n in levels])

    voters, classes = grey(10, 20, 30, 40, 50, 60, 70), torch.tensor([0, 1, 1, 2, 2, 2, 0])
    assert guessed_from_borders(grey(0, 44, 255), voters, classes).tolist() == [1, 2, 2]


def test_the_audit_finds_what_was_planted_and_keeps_names_as_text(vitdemo, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out" / "report.html"
    shutil.copytree(CIFAR10, data / "val")
    shutil.copytree(CIFAR10 / "truck", data / "train/truck")
    shutil.copy(CIFAR10 / "ship/01.png", data / "val/frog" / HOSTILE)
    (data / "val/cat/notes.jpg").write_text("words")
    flags = ("--model", "cifar10-vit", "--json")
    found = vitdemo("audit", data, "--out", out, "--sample", 6, "--attack-sample", 3, *flags).json

    assert found["accuracy"] == vitdemo("evaluate", data, *flags).json["accuracy"]
    assert (found["count"], found["skipped"], found["robustness"]["count"]) == (21, 1, 3)
    assert {"file": f"frog/{HOSTILE}", "label": "frog", "predicted": "ship"}.items() < (
        found["mistakes"][0].items()
    )
    splits = [copy["other_split"] for copy in found["shortcuts"]["duplicates"]]
    assert splits == [None, "train", "train"]
    assert found["corruptions"]["The border alone"]["accuracy"] < 0.6

    html = out.read_text(encoding="utf-8")
    assert "<img src=x" not in html
    assert "&lt;img src=x" in html
    assert "under another label" in html
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="(.{5})', html))
    with out.with_name("report-images.csv").open(encoding="utf-8-sig") as table:
        rows = {row["file"]: row for row in csv.DictReader(table)}
    assert (len(rows), rows[f"frog/{HOSTILE}"]["duplicate_of"]) == (21, "ship/01.png")


def test_one_image_and_many_classes_still_give_a_report(vitdemo, tmp_path):
    torch.save(
        tiny.timm.create_model("test_resnet", num_classes=30).state_dict(), tmp_path / "m.pt"
    )
    flags = ("--model", tmp_path / "m.pt", "--arch", "test_resnet", "--size", 32, "--sample", 1)
    data = tiny.colour_folders(tmp_path / "set", 1, [f"=kind {n}" for n in range(30)])
    for limit in (1, 30):
        ran = vitdemo(
            "audit", data, "--out", tmp_path / "r.html", *flags, "--limit", limit, "--json"
        )
        assert ran.json["count"] == limit
    assert "only the commonest confusions" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "'=kind 0/0.png,'=kind 0," in (tmp_path / "r-images.csv").read_text(encoding="utf-8")
    assert vitdemo("audit", data, "--out", data / "notes.txt", *flags).refused("HTML file")


def test_the_attacks_warnings_are_printed(capsys):
    model, pixels = tiny.Linear(rounds=True), tiny.photos()
    found = audit(model, (pixels, model(pixels).argmax(1)))
    assert found.robustness.warnings
    said = capsys.readouterr().err
    assert all(f"Warning: {warning}" in said for warning in found.robustness.warnings)


def test_the_report_numbers_the_classes_as_the_outputs_are(saved, colours, tmp_path):
    audit(saved("timm"), colours, out=tmp_path / "report.html", limit=6)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    heads = re.findall(r'<th class="called" title="(\w+)"><span>(\d+)', page)
    assert heads == [(label, str(index)) for index, label in enumerate(tiny.LABELS)]
