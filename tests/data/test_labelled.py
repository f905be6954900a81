from collections import Counter

import pytest
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from tests import tiny
from vitdemo import InputError
from vitdemo.data.labelled import Example, LabelledSet, open_set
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


def set_of(sizes):
    examples = [Example(f"{c}/{n}", str(c)) for c, size in enumerate(sizes) for n in range(size)]
    return LabelledSet(None, tuple(map(str, range(len(sizes)))), tuple(examples))


def counts_in(data):
    counts = Counter(example.label for example in data.examples)
    return [counts[name] for name in data.classes]


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_keeps_the_proportions(seed):
    assert counts_in(set_of([900, 100]).sample(20, seed=seed)) == [18, 2]
    assert set(counts_in(set_of([50] * 10).sample(25, seed=seed))) == {2, 3}
    assert counts_in(set_of([500, *[1] * 500]).sample(100, seed=seed))[0] == 50


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(0, 100))
def test_every_prefix_of_the_shuffled_set_is_a_sample(sizes, seed):
    data = set_of(sizes)
    order = data.shuffled(seed).examples
    for limit in range(1, len(data) + 1, 3):
        sample = data.sample(limit, seed=seed)
        assert set(sample.examples) == set(order[:limit])
        for count, size in zip(counts_in(sample), sizes, strict=True):
            assert abs(count - limit * size / len(data)) < 2


def test_every_image_is_as_likely_to_be_sampled():
    data = set_of([12, 5, 2, 1])
    drawn = Counter(each for seed in range(2000) for each in data.sample(5, seed=seed).examples)
    assert [drawn[each] / 2000 for each in data.examples] == pytest.approx([0.25] * 20, abs=0.035)


def test_a_sample_for_training_loses_no_class():
    assert counts_in(set_of([1000, 1, 1]).sample(10, keep_classes=True)) == [8, 1, 1]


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
    assert len(open_set("cifar10-train")) == 2
