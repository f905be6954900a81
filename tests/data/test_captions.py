import json

import pytest

from tests import tiny
from vitdemo import InputError
from vitdemo.data.caption_files import Entry, read_captions
from vitdemo.data.captioned import caption_splits, open_captions
from vitdemo.evaluation.captioner import paired

CLEAN = {"a.jpg": ("A cat, asleep", "Café"), "b.jpg": ("A dog",)}
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b.jpg"}],
    "annotations": [
        {"image_id": number, "caption": f"{caption}\n"}
        for number, captions in enumerate(CLEAN.values(), 1)
        for caption in captions
    ],
}
FORMS = {
    "coco.json": json.dumps(COCO),
    "mapping.json": "\ufeff" + json.dumps(CLEAN),
    "token.txt": "a.jpg#0\tA cat, asleep\r\n\r\na.jpg#1\tCafé\r\nb.jpg#0\tA dog\r\n",
    "plain.csv": 'image,caption\na.jpg,"A cat, asleep"\nb.jpg,A dog\na.jpg,Café\n',
    "excel.csv": "\ufeffMy captions;\r\n;\r\nCAPTION;File Name\r\nA cat, asleep;a.jpg\r\n;\r\n"
    "Café ;a.jpg\r\nA dog;b.jpg",
    "pandas.csv": "image,captions\na.jpg,\"['A cat, asleep', 'Café']\"\nb.jpg,['A dog']",
    "numpy.csv": "image,captions\na.jpg,\"['A cat, asleep'\n 'Café']\"\nb.jpg,['A dog']",
    "wide.tsv": "image\tcaption_1\tcaption_2\na.jpg\tA cat, asleep\tCafé\nb.jpg\tA dog\t",
    "both.csv": 'file,prediction,caption\na.jpg,x,"A cat, asleep"\na.jpg,x,Café\nb.jpg,y,A dog',
    "gaps.csv": 'image,caption\na.jpg,"A cat, asleep"\na.jpg,\na.jpg,Café\nb.jpg,A dog\nb.jpg,NaN',
    "gaps.txt": "a.jpg#0\tA cat, asleep\na.jpg#1\t\na.jpg#2\tCafé\nb.jpg#0\tA dog\nb.jpg#1",
    "gaps.json": json.dumps({name: [*texts, None, " "] for name, texts in CLEAN.items()}),
    "metadata.jsonl": "\n".join(json.dumps({"file_name": n, "text": t}) for n, t in CLEAN.items()),
    "flickr30k.csv": "image_name| comment_number| comment\na.jpg| 0| A cat, asleep\n"
    "a.jpg| 1| Café\nb.jpg| 0| A dog",
}


def written(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_captions(tmp_path, name):
    entries = read_captions(written(tmp_path, name, FORMS[name]))
    assert {entry.name: entry.captions for entry in entries} == CLEAN


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.csv", "a.jpg,A cat", "needs a header row"),
        ("c.csv", "image,caption\na.jpg,A cat, asleep", "Line 2 of c.csv has more cells"),
        ("c.csv", "image,caption\n\na.jpg,", "holds no captions"),
        ("c.csv", "image,caption\n\n,A cat", "Line 3 of c.csv has no image"),
        ("c.json", "[" * 101 + "]" * 101, "The limit is 100 levels"),
        pytest.param("c.json", "[" * 10**6, "The limit is 100 levels", id="endless"),
        ("c.csv", 'image,caption\na.jpg,"A cat\nb.jpg,A dog', "Line 3 of c.csv is not valid CSV"),
        ("c.csv", "image,caption\n", "no rows"),
        ("c.csv", "image,caption\na.jpg,Café".encode("cp1252"), "not UTF-8"),
        ("c.txt", "a.jpg#0\tA cat\nb.jpg", "Line 2 of c.txt"),
        ("c.txt", "My captions\na.jpg#0\tA cat", "Line 1 of c.txt"),
        ("c.txt", "a.jpg#0\tA cat\na.jpg#1\tA cat\tchecked", "Line 2 of c.txt"),
        ("c.json", "[{", "not valid JSON"),
        ("c.json", '[{"image_id": 1}]', "has no 'caption'"),
        ("c.json", '{"1": [2]}', "each caption as text"),
        ("c.json", "[]", "no captions"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_captions(written(tmp_path, name, text))


def test_predictions_find_their_references_by_id_or_by_name(tmp_path):
    references = read_captions(written(tmp_path, "coco.json", FORMS["coco.json"]))
    pairs = paired([Entry("2", ("two",)), Entry("val\\A.JPG", ("one",))], references)
    assert [(text, entry.name) for text, entry in pairs] == [("two", "b.jpg"), ("one", "a.jpg")]
    with pytest.raises(InputError, match="no references: 3"):
        paired([Entry("3", ("three",))], references)
    with pytest.raises(InputError, match="more than one prediction"):
        paired([Entry("1", ("one",)), Entry("a.jpg", ("again",))], references)


def test_cocos_folders_are_split_by_their_files_names(tmp_path):
    for split, name in (("train2014", "a.jpg"), ("val2014", "b.jpg")):
        written(tmp_path, f"annotations/captions_{split}.json", json.dumps(COCO))
        (tmp_path / split).mkdir()
        tiny.noise().save(tmp_path / split / name)
    assert list(caption_splits(tmp_path)) == ["train", "val"]
    assert len(open_captions(tmp_path / "annotations/captions_val2014.json")) == 2
    with pytest.raises(InputError, match="no test split: it has train, val"):
        open_captions(tmp_path, "test")


def test_images_of_one_name_are_told_apart_by_folder_and_lost_ones_are_listed(tmp_path):
    (tiny.captioned_colours(tmp_path, 2) / "red/1.png").unlink()
    (tmp_path / "blue/1.png").unlink()
    data = open_captions(tmp_path)
    assert data.missing == ("blue/1.png is not found", "red/1.png is not found")
    assert all(example.path.parent.name in example.captions[0] for example in data.examples)


def test_flickr8ks_two_forms_give_its_official_split(shared):
    table, tokens = (caption_splits(shared / "flickr8k" / f) for f in ("", "Flickr8k.token.txt"))
    assert {name: len(data) for name, data in table.items()} == {
        "train": 6000,
        "val": 1000,
        "test": 1000,
    }
    assert table == tokens
