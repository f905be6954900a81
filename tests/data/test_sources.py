"""Zips, CSVs and label lists."""

import shutil
import zipfile

import pytest

from tests import tiny
from vitdemo import InputError
from vitdemo.data import archive
from vitdemo.data.label_lists import read_labels, split_labels
from vitdemo.data.labelled import open_set

PAIRS = [("blue/0.png", "blue"), ("green/0.png", "green"), ("red/0.png", "red")]


@pytest.fixture
def root(tmp_path):
    return tiny.colour_folders(tmp_path / "set", 1)


def pairs(data):
    return [(example.name, example.label) for example in data.examples]


def zipped(path, names):
    with zipfile.ZipFile(path, "w") as file:
        for name in names:
            file.writestr(name, "0123456789")
    return path


@pytest.mark.parametrize("pattern", ["{}/0.png", "My Set/{}/0.png", "set\\val\\{}\\0.png"])
def test_zips_of_macos_and_windows(tmp_path, pattern):
    clutter = ["__MACOSX/red/._0.png", ".DS_Store", "Thumbs.db"]
    names = [pattern.format(label) for label in tiny.LABELS] + clutter
    assert pairs(open_set(zipped(tmp_path / "SET.ZIP", names))) == PAIRS


def test_a_name_that_macos_did_not_mark_as_utf8(tmp_path):
    file = zipped(tmp_path / "set.zip", ["cafXX/0.png", "tea/0.png"])
    file.write_bytes(file.read_bytes().replace(b"cafXX", "café".encode()))
    assert open_set(file).classes == ("café", "tea")


@pytest.mark.parametrize(
    "name", ["../out.png", "a/../../out.png", "..\\out.png", "/out.png", "C:/o.png"]
)
def test_a_zip_cannot_write_outside_its_folder(tmp_path, name):
    with pytest.raises(InputError, match="outside its folder"):
        archive.unpack(zipped(tmp_path / "set.zip", ["red/0.png", name]), tmp_path / "inside")
    assert [path.name for path in tmp_path.iterdir()] == ["set.zip"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_GB", 2e-8)])
def test_a_zip_past_a_limit_is_refused_before_unpacking(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(archive, limit, value)
    with pytest.raises(InputError, match="more than"):
        archive.unpack(zipped(tmp_path / "set.zip", "abc"), tmp_path / "inside")
    assert not (tmp_path / "inside").exists()


def test_a_damaged_zip_is_named(tmp_path):
    (tmp_path / "set.zip").write_text("half")
    with pytest.raises(InputError, match=r"set\.zip cannot be read as a zip"):
        open_set(tmp_path / "set.zip")


@pytest.mark.parametrize(
    "text",
    [
        "file,label\nblue/0.png,blue\ngreen/0.png,green\nred/0.png,red\n",
        "\ufeffMy set;\r\n;\r\nLabel;File Name\r\nblue;BLUE\\0.PNG\r\n;\r\ngreen;green/0.png\r\n"
        "red;red/0.png\r\nRED;red/0.png",
        '"path"\t"class"\n"C:\\me\\blue\\0.png"\t"blue"\n./green/0.png\tgreen\n/me/red/0.png\tred',
    ],
)
def test_csvs_as_spreadsheets_save_them(root, text):
    (root / "labels.csv").write_bytes(text.encode())
    assert pairs(open_set(root / "labels.csv")) == PAIRS


def test_a_csv_has_splits_lists_what_is_missing_and_stays_in_its_folder(root):
    tiny.noise().save(root.parent / "private.png")
    rows = "red/0.png,red,train\nblue/0.png,blue,Valid\n../private.png,blue,val"
    (root / "labels.csv").write_text(f"file,label,split\n{rows}")
    data = open_set(root / "labels.csv")
    assert (pairs(data), data.missing) == (PAIRS[:1], ("../private.png is not found",))
    assert pairs(open_set(root / "labels.csv", "train")) == PAIRS[2:]


def test_a_zip_may_hold_a_csv_beside_its_images(root, tmp_path):
    (tmp_path / "flat").mkdir()
    shutil.copy(root / "red/0.png", tmp_path / "flat")
    (tmp_path / "flat/labels.csv").write_text("id,label\n0,red")
    file = shutil.make_archive(tmp_path / "flat", "zip", tmp_path, "flat")
    assert pairs(open_set(file)) == [("0.png", "red")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("one,two\nthree,four", "lists no images"),
        ("file,label\n0.png,red", "could be"),
        ("file,label\nred/0.png,red\nred/0.png,blue", 'both "red" and "blue"'),
        ("file,label\nred/0.png,", "labels.csv holds no labels"),
        ("file,label,split\nred/0.png,red,later", "splits other than"),
        ("file,red,blue\nred/0.png,1,0\nblue/0.png,0,yes\ngreen/0.png,0,1", 'Line 3 .* "yes"'),
        ("file,red,blue,note\nred/0.png,1,0,dark\nblue/0.png,0,1,", 'remove "note"'),
        ("file,label,target\nred/0.png,red,red\nblue/0.png,red,blue", '"label", "target"'),
        ("file,class,category\nred/0.png,red,ink\nblue/0.png,blue,ink", "Which column"),
        ("file,label\nlost.png,red", "lost.png is not found"),
    ],
)
def test_an_unclear_csv_is_refused_with_its_cause(root, text, cause):
    (root / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        open_set(root / "labels.csv")


@pytest.mark.parametrize(
    ("header", "cells"),
    [("target", "0 0 1"), ("class", "cold cold red"), ("name", "Ann Bo Cy"), ("category", "  ")],
)
def test_a_second_column_that_does_not_contradict_the_labels_is_no_question(root, header, cells):
    expected = [("blue/0.png", "cold"), ("green/0.png", "cold"), ("red/0.png", "red")]
    rows = [(*pair, cell) for pair, cell in zip(expected, cells.split(" "), strict=True)]
    lines = [f"file,label,{header}", *map(",".join, rows)]
    (root / "labels.csv").write_text("\n".join(lines))
    data = open_set(root / "labels.csv")
    assert pairs(data) == expected
    assert not any(notice.is_warning for notice in data.notices)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "\ufeffcrane\r\n\r\nsea lion \r\ncrane\r\n"),
        ("labels.csv", "Our classes\nIndex;Name\n1;sea lion\n0;crane\n2;crane"),
        ("labels.csv", "label\ncrane\nsea lion\ncrane"),
        ("labels.csv", "label,name\n0,crane\n2,crane\n1,sea lion"),
        ("labels.csv", ",y,name,images\n0,0.0,crane,70\n1,2.0,crane,9\n2,1.0,sea lion,70"),
        ("labels.csv", "species;no\ncrane;3\ncrane;1\nsea lion;2"),
        ("labels.tsv", "```\nlabel\tname\n0\tcrane\n2\tcrane\n1\tsea\u00a0lion\n```"),
        ("labels.csv", "2,crane\n0,crane\n1,sea lion"),
        ("labels.txt", "{2: 'crane',\n 1: \"sea lion\",\n 0: 'crane'}"),
        ("labels.txt", "['crane', 'sea lion', 'crane']"),
        ("config.json", '{"id2label": {"0": "crane", "1": "sea lion", "2": "crane"}}'),
        ("labels.json", '["crane", "sea lion", "crane"]'),
        ("labels.json", '{"1": "sea lion", "2": "crane", "0": "crane"}'),
    ],
)
def test_label_lists_keep_their_order_and_repeats(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_labels(tmp_path / name) == ("crane", "sea lion", "crane")


@pytest.mark.parametrize("line", ["{} {}", "{}: {}", "{}\t{}", "{},{}", "{}. {}", "{1}: {0}"])
def test_numbered_lines_are_read_by_their_numbers(tmp_path, line):
    lines = (line.format(*pair) for pair in ((1, "cat"), (2, "sea lion"), (0, "dog")))
    (tmp_path / "labels.txt").write_text("\n".join(lines))
    assert read_labels(tmp_path / "labels.txt") == ("dog", "cat", "sea lion")


@pytest.mark.parametrize(
    "names", [("0 stars", "1 stars"), ("2 euro", "5 cent"), ("1 euro", "coin")]
)
def test_a_number_may_be_a_part_of_a_name(tmp_path, names):
    (tmp_path / "labels.txt").write_text("\n".join(names))
    assert read_labels(tmp_path / "labels.txt") == names


def test_a_damaged_number_is_refused_and_never_gives_the_rows_order(tmp_path):
    (tmp_path / "labels.csv").write_text("label,name\n#REF!,bird\n0,cat\n1,dog")
    with pytest.raises(InputError, match="from 0 to 2"):
        read_labels(tmp_path / "labels.csv")


def test_two_columns_that_number_the_labels_differently_are_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("a,b,name\n1,2,cat\n0,1,dog\n2,0,hen")
    with pytest.raises(InputError, match="in different orders"):
        read_labels(tmp_path / "labels.csv")


def test_unclear_and_oversized_label_lists_are_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\n1,cat\n3,dog")
    with pytest.raises(InputError, match="from 0 to 1"):
        read_labels(tmp_path / "labels.csv")
    (tmp_path / "labels.txt").write_text("\n")
    with pytest.raises(InputError, match="holds no labels"):
        read_labels(tmp_path / "labels.txt")
    with pytest.raises(InputError, match="The limit is"):
        split_labels("a" * 501)
