"""Sets with deep pixels, a Mac's names, gaps, and classes that are not quite the model's."""

import json
import shutil
import unicodedata
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vitdemo
from tests import tiny
from vitdemo import InputError
from vitdemo.api.inputs import any_images, image_notices
from vitdemo.data.captioned import open_captions
from vitdemo.data.in_memory import memory_set
from vitdemo.data.labelled import open_set
from vitdemo.data.samples import CIFAR10
from vitdemo.data.tables import as_csv, read_rows

nfd = partial(unicodedata.normalize, "NFD")


def scan(brightest):
    values = np.full((4, 4), 800, np.uint16)
    values[-1, -1] = brightest
    return values


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def first_pixels(images):
    return {each.open().getpixel((0, 0))[0] for each in images}


@pytest.mark.parametrize(("brightest", "level"), [(1000, 199), (4000, 50), (60000, 3)])
def test_a_set_has_one_range_in_every_split_sample_and_form(tmp_path, brightest, level):
    scans = {"test/red/0.png": scan(900), "test/blue/0.tif": scan(800)}
    scans |= {"train/red/0.png": scan(800), "train/blue/0.png": scan(brightest)}
    for name, values in scans.items():
        save(Image.fromarray(values), tmp_path / name)
    (tmp_path / "captions.json").write_text(json.dumps(dict.fromkeys(scans, "a scan")))
    forms = [
        open_set(tmp_path).sample(1).examples,
        open_set(tmp_path, "train").examples,
        open_captions(tmp_path).examples,
        any_images(tmp_path),
        any_images([tmp_path / name for name in scans]),
        any_images([Image.fromarray(values) for values in scans.values()]),
        memory_set((np.stack(list(scans.values())), [0, 1, 0, 1])).examples,
    ]
    assert [first_pixels(images) for images in forms] == [{level}] * len(forms)


def test_the_range_travels_with_the_result(tmp_path, saved):
    for name, brightest in (("red", 900), ("blue", 4000)):
        save(Image.fromarray(scan(brightest)), tmp_path / name / "0.png")
    sentence = "The pixels hold 12-bit data, so 4,095 was read as white."
    assert sentence in vitdemo.evaluate(saved("timm"), tmp_path, limit=1).notices
    assert image_notices(any_images(tmp_path)) == [sentence]


@pytest.mark.parametrize(("on_disk", "listed"), [(nfd, str), (str, nfd)])
def test_both_unicode_forms_are_one_name(tmp_path, on_disk, listed):
    names = ["café/été.png", "thé/été.png", "thé/한글.png"]
    for name in names:
        save(tiny.noise(), tmp_path / on_disk(name))
    labels = ["café", "thé", nfd("thé")]
    rows = zip(map(listed, names), labels, strict=True)
    (tmp_path / "list.csv").write_text(as_csv([("file", "label"), *rows]), "utf-8")
    (tmp_path / "captions.json").write_text(json.dumps({listed(name): "a cup" for name in names}))
    for data in (open_set(tmp_path / "list.csv"), open_set(tmp_path)):
        assert (len(data), data.classes, data.left_out) == (3, ("café", "thé"), ())
        assert data.named(listed(names[2])).label == "thé"
    assert len(open_captions(tmp_path)) == 3


def test_rows_without_one_label_are_left_out_and_the_rest_is_read(tmp_path):
    cells = ["red", "blue", "", "NaN", "red blue", "blue|red", "['red']", "['red', 'blue']"]
    for number in range(len(cells)):
        save(tiny.noise(), tmp_path / f"{number}.png")
    rows = [("image", "label"), *((f"{n}.png", cell) for n, cell in enumerate(cells)), ("", "red")]
    (tmp_path / "list.csv").write_text(as_csv(rows), newline="")
    data = open_set(tmp_path)
    assert [each.label for each in data.examples] == ["red", "blue", "red"]
    assert data.classes == ("blue", "red")
    reasons = [reason.partition(" has ")[2] for reason in data.left_out]
    assert reasons == ["no label"] * 2 + ["several labels"] * 3
    assert data.notices == ("Left out: Line 10 of list.csv has no file.",)


def test_a_class_may_be_named_after_two_others(tmp_path):
    for number in range(3):
        save(tiny.noise(), tmp_path / f"{number}.png")
    (tmp_path / "list.csv").write_text("file,label\n0.png,red\n1.png,wine\n2.png,red wine")
    assert open_set(tmp_path).classes == ("red", "red wine", "wine")


@given(st.text("'-=+@a\",;", min_size=1, max_size=5))
def test_our_csv_gives_back_any_name_and_holds_no_formula(tmp_path_factory, name):
    file = tmp_path_factory.mktemp("csv") / "table.csv"
    file.write_text(as_csv([("file", "n"), ("b", 0), (name, 1)]), newline="")
    assert read_rows(file)[2][1] == [name, "1"]
    assert file.read_text().splitlines()[2].lstrip('"')[0] not in "-=+@"


def copied(root, folders):
    for name, source in folders.items():
        shutil.copytree(CIFAR10 / source, root / name)
    return root


def test_a_set_is_scored_on_the_classes_that_the_models_know(tmp_path):
    known = {"ship": "ship", "frog": "frog"}
    alone = vitdemo.evaluate("cifar10-vit", copied(tmp_path / "known", known))
    mixed = copied(tmp_path / "mixed", known | {"teapot": "truck"})
    found = vitdemo.evaluate("cifar10-vit", mixed)
    assert (found.count, found.loss, found.unknown_classes) == (8, alone.loss, ("teapot",))
    assert "2 of 10 images are left out" in found.warnings[0]
    assert "in the classes that it knows" in str(found)
    assert vitdemo.evaluate("cifar10-vit", mixed, limit=8).count == 8
    both = vitdemo.compare("cifar10-vit", "cifar10-vit", mixed)
    assert (both.count, both.unknown_classes) == (8, ("teapot",))
    assert both.models == ("cifar10-vit (first)", "cifar10-vit (second)")


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        ({"ship": "ship", "frog": "frog", "trucks": "truck"}, "Did you mean truck"),
        ({"ship": "ship", "frog": "frog", "12": "truck"}, 'no class "12"'),
        ({"ship": "ship", "teapot": "truck"}, 'no class "teapot"'),
    ],
)
def test_a_likely_mistake_in_the_classes_is_refused(tmp_path, folders, cause):
    with pytest.raises(InputError, match=cause):
        vitdemo.evaluate("cifar10-vit", copied(tmp_path, folders))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("lacking", ["airplane", "truck"])
def test_labels_count_from_zero_or_from_one(tmp_path, first, lacking):
    data = open_set(CIFAR10)
    names = [name for name in data.classes if name != lacking]
    by_name = vitdemo.evaluate("cifar10-vit", copied(tmp_path / "names", {n: n for n in names}))
    numbers = {str(data.classes.index(name) + first): name for name in names}
    found = vitdemo.evaluate("cifar10-vit", copied(tmp_path / "numbers", numbers))
    assert found.confusion == by_name.confusion
    assert any("count from 1" in notice for notice in found.notices) == bool(first)


def test_a_model_that_was_trained_here_is_not_told_to_rename_its_classes(tmp_path):
    names = open_set(CIFAR10).classes
    turned = dict(zip(names[3:] + names[:3], names, strict=True))
    for copy in "ab":
        copied(tmp_path, {f"{name}/{copy}": source for name, source in turned.items()})
    found = vitdemo.compare("cifar10-vit", "cifar10-vit", f"{tmp_path}#classes")
    assert any("near chance" in notice for notice in found.notices)
    assert not any("labels=" in notice for notice in found.notices)


def test_a_batch_is_halved_until_it_fits():
    class Small(torch.nn.Module):
        most = 100

        def forward(self, pixels):
            if len(pixels) > Small.most:
                raise torch.OutOfMemoryError
            return pixels.mean((2, 3))

    model, pixels = vitdemo.wrap(Small(), tiny.LABELS, size=8), torch.eye(3)[..., None, None]
    Small.most = 2
    found = vitdemo.evaluate(model, (pixels.repeat(3, 1, 8, 8), [0, 1, 2] * 3))
    assert (found.count, found.accuracy) == (9, 1)
