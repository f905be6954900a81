"""Sets as Roboflow, Kaggle, Label Studio and others export them."""

import json
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import vitdemo
from tests import tiny
from vitdemo import InputError
from vitdemo.data.caption_files import read_captions
from vitdemo.data.captioned import open_captions
from vitdemo.data.label_lists import read_labels
from vitdemo.data.labelled import open_set

PAIRS = [("a.png", "red"), ("b c.png", "blue"), ("d.png", "red")]


def heap(folder, names=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or dict(PAIRS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tiny.noise().save(folder / name)
    return folder


def pairs(data):
    return [(example.path.name, example.label) for example in data.examples]


LISTS = {
    "roboflow": (
        ["filename", " blue", " red"],
        [[f, f" {int(c == 'blue')}", f" {int(c == 'red')}"] for f, c in PAIRS],
    ),
    "kaggle": (["id_code", "diagnosis"], [[file[:-4], label] for file, label in PAIRS]),
    "pandas": (["", "path", "y"], [[str(n), *pair] for n, pair in enumerate(PAIRS)]),
    "no header": (None, [list(pair) for pair in PAIRS]),
    "label first": (None, [[label, file] for file, label in PAIRS]),
    "tiny imagenet": (None, [[*pair, "0", "32", "44", "62"] for pair in PAIRS]),
    "label studio": (
        ["annotation_id", "annotator", "choice", "id", "image"],
        [
            ["7", "1", label, "3", f"/data/upload/1/0a1b2c3d-{file.replace(' ', '%20')}"]
            for file, label in PAIRS
        ],
    ),
}


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    return heap(tmp_path_factory.mktemp("flat"))


@pytest.mark.parametrize("kind", LISTS)
@given(
    separator=st.sampled_from(",;\t|"),
    start=st.sampled_from(["", "\ufeff", "\n", "Our set\n", "Our set{0}\n{0}\n"]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    case=st.sampled_from([str, str.upper]),
    quote=st.sampled_from(["", '"']),
)
def test_a_list_reads_the_same_however_it_was_saved(flat, kind, separator, start, end, case, quote):
    header, rows = LISTS[kind]
    rows = [list(map(case, header)), *rows] if header else rows
    lines = (separator.join(f"{quote}{cell}{quote}" for cell in row) for row in rows)
    (flat / "list.csv").write_bytes((start.format(separator) + end.join(lines)).encode())
    assert [(file, label.lower()) for file, label in pairs(open_set(flat / "list.csv"))] == PAIRS


def test_a_list_may_use_spaces_and_numbers_that_pandas_made_floats(flat):
    (flat / "val.txt").write_text("a.png 3.0\nb c.png 1.0e+01\nlost.png 3\n")
    data = open_set(flat / "val.txt")
    assert (pairs(data), data.missing) == (
        [("a.png", "3"), ("b c.png", "10")],
        ("lost.png is not found",),
    )


def test_a_row_of_numbers_is_not_taken_for_a_header(tmp_path):
    (heap(tmp_path, ["7.png", "1.png", "8.png"]) / "list.csv").write_text("7,0\n1,2\n8,0")
    assert pairs(open_set(tmp_path / "list.csv")) == [
        ("1.png", "2"),
        ("7.png", "0"),
        ("8.png", "0"),
    ]


def test_unclear_columns_are_refused_and_can_be_named(flat):
    (flat / "two.csv").write_text("scan,site,finding\na.png,leg,red\nd.png,arm,blue")
    with pytest.raises(
        InputError, match=r'holds the labels: "site", "finding".*two\.csv#scan,finding'
    ):
        open_set(flat / "two.csv")
    for columns in ("scan,finding", "1,3"):
        assert pairs(open_set(f"{flat}/two.csv#{columns}")) == [("a.png", "red"), ("d.png", "blue")]


def task(file, *choices):
    results = [{"result": [{"value": {"choices": [choice]}}]} for choice in choices]
    return {"data": {"image": f"/data/local-files/?d=photos/{file}"}, "annotations": results}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metadata.jsonl", "\n\n".join(json.dumps({"file_name": f, "label": c}) for f, c in PAIRS)),
        ("export.json", json.dumps([task(*pair) for pair in PAIRS])),
        ("min.json", json.dumps([{"image": f, "id": 1, "choice": c} for f, c in PAIRS])),
    ],
)
def test_records_in_json(tmp_path, name, text):
    (heap(tmp_path / "test") / name).write_text(f"\ufeff{text}", encoding="utf-8")
    for source in (tmp_path, shutil.make_archive(tmp_path / "set", "zip", tmp_path, "test")):
        assert (pairs(open_set(source)), open_set(source).split) == (PAIRS, "test")


def test_images_without_one_label_are_listed(tmp_path):
    tasks = [task("a.png", "red"), task("d.png"), task("b c.png", "red", "blue")]
    (heap(tmp_path) / "export.json").write_text(json.dumps(tasks))
    reasons = [reason.partition(".png ")[2] for reason in open_set(tmp_path).left_out]
    assert reasons == ["has no label", "has several labels"]


@pytest.mark.parametrize(
    "form",
    [
        "seg_{0}/seg_{0}/{1}",
        "{0}Set/{1}",
        "{0}ing data/{1}",
        "data/{0}/{1}/images",
        "{1}/{0}",
        "{0}/images/{1}",
    ],
)
def test_splits_under_other_names_never_become_classes(tmp_path, form):
    for split, count in (("train", 2), ("test", 1)):
        for label in ("cat", "dog"):
            heap(tmp_path / form.format(split, label), [f"{n}.png" for n in range(count)])
    data = open_set(tmp_path)
    assert (data.classes, data.split, len(data), len(open_set(tmp_path, "train"))) == (
        ("cat", "dog"),
        "test",
        2,
        4,
    )


def test_folders_that_may_be_splits_are_not_taken_for_classes_unasked(tmp_path, saved):
    for fold in ("red", "blue"):
        heap(tmp_path / fold, ["cat/1.png", "dog/1.png"])
    with pytest.raises(InputError, match="blue, red may be splits and not classes"):
        vitdemo.evaluate(saved("clip"), tmp_path)
    assert vitdemo.evaluate(saved("timm"), tmp_path).count == 4  # it knows them as classes


def test_a_class_called_train_keeps_its_neighbours(tmp_path):
    heap(tmp_path, ["ship/1.png", "test tube/1.png", "train/steam/1.png", "train/diesel/1.png"])
    assert (open_set(tmp_path).classes, len(open_set(tmp_path))) == (
        ("ship", "test tube", "train"),
        4,
    )


def test_tiny_imagenet_and_kaggle_say_which_split_was_scored(tmp_path, saved):
    heap(
        tmp_path / "tiny",
        ["train/red/images/r.png", "train/blue/images/b.png", "test/images/t.png"],
    )
    heap(tmp_path / "tiny/val/images")
    lines = "".join(f"{file}\t{label}\t0\t9\t9\t9\n" for file, label in PAIRS)
    (tmp_path / "tiny/val/val_annotations.txt").write_text(lines)
    found = vitdemo.evaluate(saved("timm"), tmp_path / "tiny")
    assert (found.split, found.count) == ("val", 3)
    assert "test has no labels, so this is the val split." in found.warnings
    assert "3 images of the val split" in str(found)

    heap(tmp_path / "kaggle", ["train_images/1.png", "test_images/1.png"])
    lists = {"train": "id,label\n1,red", "test": "id\n1", "sample_submission": "id,label\n1,blue"}
    for name, text in lists.items():
        (tmp_path / f"kaggle/{name}.csv").write_text(text)
    found = vitdemo.attack(saved("timm"), tmp_path / "kaggle", 1)
    assert (found.split, found.plan.items[0].name) == ("train", "train_images/1.png")
    assert "test.csv has no labels, so this is the train split." in found.warnings


def test_loose_images_are_listed_and_bare_splits_refused(tmp_path, saved):
    heap(tmp_path / "set", ["red/1.png", "blue/1.png", "stray.png"])
    found = vitdemo.evaluate(saved("timm"), tmp_path / "set")
    assert (found.count, found.skipped_files) == (2, ("stray.png lies in no class folder",))
    with pytest.raises(InputError, match="the images have no labels"):
        open_set(heap(tmp_path / "bare", ["train/1.png", "test/1.png"]))


class Shade(nn.Module):
    """Its output k stands for the class `order[k]`, and class n is a grey of 20 n levels."""

    def __init__(self, order):
        super().__init__()
        self.shades = 20 * torch.tensor(order) / 255

    def forward(self, pixels):
        return -100 * (pixels.mean((1, 2, 3))[:, None] - self.shades).abs()


@pytest.mark.parametrize(
    ("order", "each"), [(sorted(range(12), key=str), 1), ([*range(1, 12), 0], 4)]
)
def test_an_order_of_the_classes_that_scores_far_higher_is_offered(tmp_path, order, each):
    for number in range(12):
        (tmp_path / str(number)).mkdir()
        for copy in range(each):
            tiny.Image.new("L", (8, 8), 20 * number).save(tmp_path / f"{number}/{copy}.png")
    labels = ",".join(map(str, order))
    found = vitdemo.evaluate(vitdemo.wrap(Shade(order), size=8), tmp_path)
    assert f'accuracy would be 100.0%. Give labels="{labels}".' in found.warnings[0]
    assert "ImageFolder sorts 10 before 2" in found.notices[0]
    mended = vitdemo.evaluate(vitdemo.wrap(Shade(order), size=8), tmp_path, labels=labels)
    assert (mended.accuracy, mended.warnings) == (1, [])


def test_keras_class_index_and_a_label_file_that_is_far_too_long(tmp_path):
    (tmp_path / "index.json").write_text('{"1": ["n02", "hen"], "0": ["n01", "tench"]}')
    assert read_labels(tmp_path / "index.json") == ("tench", "hen")
    (tmp_path / "long.txt").write_text("a\n" * 5_000_000)
    with pytest.raises(InputError, match="too long"):
        read_labels(tmp_path / "long.txt")


def test_karpathys_json_has_splits(tmp_path):
    images = [
        {"filename": file, "split": split, "sentences": [{"raw": "A  cat "}]}
        for (file, _), split in zip(PAIRS, ("train", "restval", "test"), strict=True)
    ]
    (heap(tmp_path) / "dataset_coco.json").write_text(json.dumps({"images": images}))
    test, train = open_captions(tmp_path), open_captions(tmp_path, "train")
    assert (test.split, test.examples[0].captions, len(test), len(train)) == (
        "test",
        ("A cat",),
        1,
        2,
    )


@pytest.mark.parametrize("start", ["", "\ufeff", "Flickr30k\n\n"])
def test_flickr30ks_csv_with_its_lost_bar_and_stray_quotes(tmp_path, start):
    text = "image_name| comment_number| comment\r\n"
    text += 'a.jpg| 0| "Stop , it says\r\n\r\na.jpg| 4   2 dogs run .'
    (tmp_path / "results.csv").write_bytes((start + text).encode())
    assert read_captions(tmp_path / "results.csv")[0].captions == (
        '"Stop , it says',
        "2 dogs run .",
    )
