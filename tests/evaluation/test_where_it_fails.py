"""Slices, suspect labels, the map, and the comparison of two models."""

import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from torch import nn

import vitdemo
from tests import tiny
from vitdemo.evaluation.findings import Row
from vitdemo.evaluation.shortcuts import copies
from vitdemo.evaluation.slices import weak_slices

QUICK = {"sample": 1, "attack_sample": 1}


class Tint(nn.Module):
    """It names the strongest channel, but calls whatever is dark red."""

    def forward(self, pixels):
        return 20 * pixels.mean((2, 3)) + torch.tensor([1.0, 0, 0])


def tinted(count):
    classes = torch.arange(count) % 3
    noise = torch.rand(count, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    return (noise + torch.eye(3)[classes][..., None, None]) / 2, classes


def test_a_darkened_fifth_is_the_first_slice_and_the_first_thing_said():
    pixels, classes = tinted(200)
    pixels[random.Random(0).sample(range(200), 40)] *= 0.08
    found = vitdemo.audit(vitdemo.wrap(Tint(), tiny.LABELS, size=8), (pixels, classes), **QUICK)
    (weak,) = found.slices
    assert (weak.by, weak.count, weak.rest.accuracy) == ("brightness", 40, 1)
    assert found.summary.startswith("On the darkest 20%")
    places = np.array([(point.x, point.y) for point in found.findings.points])
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(1)[:, 1]
    assert (classes[nearest] == classes).float().mean() > 0.95


def test_a_column_of_a_list_gives_a_slice_and_changed_labels_lead_the_suspects(tmp_path):
    rows = ["file,label,site"]
    for file in sorted(tiny.colour_folders(tmp_path, 20).rglob("*.png")):
        label, site = file.parent.name, "<b>north" if int(file.stem) < 4 else "south"
        rows.append(f"{label}/{file.name},{'red' if site != 'south' else label},{site}")
    (tmp_path / "list.csv").write_text("\n".join(rows))
    model = vitdemo.wrap(Tint(), tiny.LABELS, size=32)
    found = vitdemo.audit(model, tmp_path / "list.csv", out=tmp_path / "out.html", **QUICK)
    assert (found.slices[0].name, found.slices[0].count) == ("site = <b>north", 12)
    assert "<b>north" not in (tmp_path / "out.html").read_text("utf-8")
    changed = {(f"{name}/{n}.png", "red", name) for name in ("green", "blue") for n in range(4)}
    assert {tuple(each.values()) for each in found.to_dict()["suspect_labels"]} == changed


def test_slices_on_random_values_are_rarely_reported():
    def reports(seed):
        dice = np.random.default_rng(seed)
        rows = [Row(str(n), 0, int(dice.random() < 0.2), 1, 0) for n in range(300)]
        columns = {"few": dice.integers(8, size=300), "many": dice.random(300).round(4)}
        cells = {name: list(map(str, values)) for name, values in columns.items()}
        return bool(
            weak_slices(rows, dice.random((300, 3)), cells, dice.random((300, 4), np.float32))
        )

    assert sum(map(reports, range(40))) <= 1


@given(st.integers(0, 999))
def test_comparing_only_images_of_like_brightness_finds_every_copy(seed):
    dice = torch.Generator().manual_seed(seed)
    small = torch.randint(250, (400, 1, 1, 1), generator=dice) + torch.randint(
        3, (400, 3, 16, 16), generator=dice
    )
    flat = small.flatten(1).double()
    near = (torch.cdist(flat, flat) < 2 * 768**0.5).tril(-1).any(1)
    small = small.byte()
    assert [row for row, _ in copies(small, small)] == near.nonzero()[:, 0].tolist()


class Told(nn.Module):
    """It is right where its own channel is bright, and counts the images that it sees."""

    seen = ()

    def __init__(self, channel):
        super().__init__()
        self.channel = channel

    def forward(self, pixels):
        Told.seen += (len(pixels),)
        lead = pixels[:, self.channel].mean((1, 2)) - 0.5
        return torch.stack([lead, -lead], 1)


@given(st.integers(1, 12), st.integers(0, 12), st.integers(0, 12))
def test_compare_is_scipys_exact_test_from_one_pass_of_each(both, first, second):
    colours = [(1, 1, 0)] * both + [(1, 0, 0)] * first + [(0, 1, 0)] * second + [(0, 0, 0)]
    pixels = torch.tensor(colours).float()[..., None, None].expand(-1, 3, 8, 8)
    models = [vitdemo.wrap(Told(channel), ["yes", "no"], size=8) for channel in (0, 1)]
    Told.seen = ()
    found = vitdemo.compare(*models, (pixels, ["yes"] * len(pixels))).to_dict()
    assert sum(Told.seen) == 2 * len(pixels)
    assert (found["only_first"], found["only_second"]) == (first, second)
    assert found["accuracy"] == [(both + own) / len(pixels) for own in (first, second)]
    assert found["p_value"] == (binomtest(first, first + second).pvalue if first + second else 1)
    assert found["low"] < found["difference"] == pytest.approx((second - first) / len(pixels))
    assert found["difference"] < found["high"]
