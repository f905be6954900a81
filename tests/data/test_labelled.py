from collections import Counter

import pytest
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from tests import tiny
from vitdemo import InputError
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED


def test_the_bundled_set_is_the_first_twenty_of_cifar10():
    data = open_set(BUNDLED)
    assert (len(data), len(data.classes)) == (20, 10)
    assert [example.label for example in data.examples[:4]] == ["cat", "ship", "ship", "airplane"]


def test_system_files_are_ignored_and_nested_images_found(tmp_path):
    tiny.colour_folders(tmp_path, 1)
    for name in ("red/._0.png", "__MACOSX/red/0.png", "red/.checkpoints/0.png", "red/more/1.JPG"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "red" / "Thumbs.db").touch()
    data = open_set(tmp_path)
    assert data.classes == ("blue", "green", "red")
    names = ["blue/0.png", "green/0.png", "red/0.png", "red/more/1.JPG"]
    assert [example.name for example in data.examples] == names


def test_splits_are_found_by_their_usual_names(tmp_path):
    tiny.colour_folders(tmp_path / "Train", 2)
    tiny.colour_folders(tmp_path / "valid", 1)
    assert (len(open_set(tmp_path)), len(open_set(tmp_path, "train"))) == (3, 6)
    with pytest.raises(InputError, match=r"no test split: it has train, val"):
        open_set(tmp_path, "test")


def test_a_class_called_train_is_not_a_split(tmp_path):
    assert open_set(tiny.colour_folders(tmp_path, 1, ("bus", "train"))).classes == ("bus", "train")


@given(st.integers(1, 30), st.integers(0, 100))
def test_a_sample_is_seeded_and_spread_over_the_classes(colours, limit, seed):
    data = open_set(colours)
    sample = data.sample(limit, seed=seed)
    counts = Counter(example.label for example in sample.examples)
    assert len(sample) == min(limit, 24)
    assert max(counts.values()) - min(counts[name] for name in data.classes) <= 1
    assert sample == data.sample(limit, seed=seed)


def test_cifar10_is_fetched_once_and_kept_as_folders(monkeypatch):
    class Fetched(list):
        classes = ("airplane", "automobile")

    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(torchvision.datasets, "CIFAR10", offline)
    with pytest.raises(InputError, match=r"could not be downloaded .*no route"):
        open_set("cifar10")
    images = Fetched([(tiny.noise(0), 1), (tiny.noise(1), 0)])
    monkeypatch.setattr(torchvision.datasets, "CIFAR10", lambda *_, **__: images)
    first = open_set("cifar10")
    monkeypatch.setattr(torchvision.datasets, "CIFAR10", offline)
    assert [example.label for example in first.examples] == ["automobile", "airplane"]
    assert open_set("cifar10") == first
