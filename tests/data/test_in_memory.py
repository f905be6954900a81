"""A set scores the same in whatever form a program holds it."""

import io

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    IterableDataset,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
)
from torchvision.datasets import ImageFolder
from torchvision.transforms.functional import to_tensor

import vitdemo
from tests import tiny
from vitdemo import InputError
from vitdemo.data.captioned import open_captions
from vitdemo.data.in_memory import memory_set
from vitdemo.data.labelled import open_set

IMAGES = [tiny.noise(seed, (8, 8)) for seed in range(7)]
LABELS = [0, 1, 2, 2, 1, 0, 0]
PIXELS = torch.stack([to_tensor(image) for image in IMAGES])
PAIRS = list(zip(IMAGES, LABELS, strict=True))


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 3))
    return vitdemo.wrap(module, labels=tiny.LABELS, size=8)


def plain_loss(model, rows=range(7)):
    rows = list(rows)
    return torch.nn.functional.cross_entropy(model(PIXELS[rows]), torch.tensor(LABELS)[rows]).item()


def encoded(image):
    image.save(file := io.BytesIO(), "PNG")
    return {"bytes": file.getvalue(), "path": None}


def hub_set(labels=LABELS):
    """Its classes are in the reverse of the model's order, so they have to be matched by name."""
    classes = datasets.ClassLabel(names=list(reversed(tiny.LABELS)))
    features = datasets.Features({"img": datasets.Image(), "label": classes})
    columns = {"img": list(map(encoded, IMAGES)), "label": [n if n < 0 else 2 - n for n in labels]}
    return datasets.Dataset.from_dict(columns, features)


class Stream(IterableDataset):
    def __iter__(self):
        return zip(PIXELS, LABELS, strict=True)


def collate(pairs):
    images, labels = zip(*pairs, strict=True)
    return {"pixel_values": torch.stack(list(map(to_tensor, images))), "labels": list(labels)}


def with_pixels(batch):
    return {"pixel_values": list(map(to_tensor, batch["img"])), "label": batch["label"]}


FORMS = {
    "loader": lambda: DataLoader(
        TensorDataset(PIXELS, torch.tensor(LABELS)), 3, shuffle=True, drop_last=True
    ),
    "loader with its own collate": lambda: DataLoader(PAIRS, 4, collate_fn=collate),
    "loader of a stream": lambda: DataLoader(Stream(), 2),
    "batches": lambda: list(DataLoader(Stream(), 4)),
    "generator": lambda: zip(IMAGES, LABELS, strict=True),
    "uint8, channels last": lambda: (np.stack(IMAGES), np.array(LABELS, np.uint8)[:, None]),
    "uint8, channels first": lambda: (np.stack(IMAGES).transpose(0, 3, 1, 2), LABELS),
    "floats, channels last": lambda: (np.stack(IMAGES) / 255, np.array(LABELS, float)),
    "two lists": lambda: (IMAGES, [tiny.LABELS[label] for label in LABELS]),
    "with names": lambda: [(image, label, "a.png") for image, label in PAIRS],
    "dicts": lambda: [{"image": np.asarray(image), "y": y, "id": 7} for image, y in PAIRS],
    "data frame": lambda: pd.DataFrame({"image": map(encoded, IMAGES), "label": LABELS}),
    "hub": hub_set,
    "hub, as torch": lambda: hub_set().with_format("torch"),
    "hub, transformed": lambda: hub_set().with_transform(with_pixels),
    "hub, undecoded": lambda: hub_set().cast_column("img", datasets.Image(decode=False)),
    "hub, streamed": lambda: hub_set().to_iterable_dataset(),
    "hub, in a loader": lambda: DataLoader(hub_set().with_format("torch"), 4),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_plain_torchs_loss(model, form):
    found = vitdemo.evaluate(model, FORMS[form]())
    assert (found.count, found.loss) == (7, pytest.approx(plain_loss(model), abs=1e-5))


def test_a_loaders_sampler_chooses_the_images(model):
    data = TensorDataset(PIXELS, torch.tensor(LABELS))
    found = vitdemo.evaluate(model, DataLoader(data, 2, sampler=SubsetRandomSampler([5, 1, 3])))
    assert (found.count, found.loss) == (3, pytest.approx(plain_loss(model, [1, 3, 5]), abs=1e-5))
    torch.manual_seed(0)
    with pytest.raises(InputError, match="draws other images each time"):
        vitdemo.evaluate(model, DataLoader(data, 2, sampler=WeightedRandomSampler([1] * 7, 7)))


def test_grey_arrays_without_a_channel():
    grey = np.stack([image.convert("L") for image in IMAGES])
    assert np.array_equal(
        np.asarray(memory_set((grey, LABELS)).examples[2].open())[..., 0], grey[2]
    )


def test_a_test_split_without_labels_gives_way_to_val(model, tmp_path):
    splits = {"train": hub_set().select([0]), "validation": hub_set(), "test": hub_set([-1] * 7)}
    for name, own in splits.items():
        own.to_parquet(tmp_path / f"set/data/{name}-00000-of-00001.parquet")
    for data in (datasets.DatasetDict(splits), tmp_path / "set"):
        found = vitdemo.evaluate(model, data)
        assert (found.split, found.loss) == ("val", pytest.approx(plain_loss(model), abs=1e-5))
        assert "has no labels, so this is the val split" in found.warnings[0]
        assert vitdemo.evaluate(model, data, split="train").count == 1


def test_parquet_keeps_the_files_names_and_asks_for_an_unclear_column(tmp_path):
    names = ["a.png", "b.png", "b.png", "../c.png", None, "d.png", "e.png"]
    images = [encoded(image) | {"path": name} for image, name in zip(IMAGES, names, strict=True)]
    table = pd.DataFrame({"image": images, "fine_label": LABELS, "coarse_label": "thing"})
    table.to_parquet(file := tmp_path / "set.parquet")
    with pytest.raises(InputError, match=r"set\.parquet#image,fine_label"):
        open_set(file)
    data = open_set(f"{file}#image,fine_label")
    stored = ["a.png", "000001-b.png", "000002-b.png", "c.png", "000004.png"]
    assert [example.name for example in data.examples[:5]] == stored
    assert data.examples[4].open().tobytes() == IMAGES[4].tobytes()
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        open_set(file)


def test_parquet_may_hold_captions(tmp_path):
    captions = [["A cat", "A pet"], [], ["A dog"]]
    table = pd.DataFrame({"image": map(encoded, IMAGES[:3]), "caption": captions})
    table.to_parquet(tmp_path / "test.parquet")
    data = open_captions(tmp_path)
    assert [each.captions for each in data.examples] == [("A cat", "A pet"), ("A dog",)]
    assert (data.split, data.missing) == ("test", ("000001.png has no caption",))


def test_a_folder_datasets_own_numbers_count(tmp_path):
    class Reversed(ImageFolder):
        def find_classes(self, _):
            return ["blue", "green", "red"], {"red": 0, "green": 1, "blue": 2}

    data = Reversed(tiny.colour_folders(tmp_path, 1))
    assert [each.label for each in memory_set(data).examples] == ["blue", "green", "red"]
    with pytest.raises(InputError, match="number different classes"):
        memory_set(ConcatDataset([data, ImageFolder(tmp_path)]))
