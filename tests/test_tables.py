"""A new attack, map or model library is one file and one line in a table."""

import sys
import textwrap

import pytest

import vitdemo as library
from tests import tiny
from vitdemo import attacks, explanations
from vitdemo.attacks.catalog import ATTACKS, Attack
from vitdemo.explanations.catalog import METHODS, Method
from vitdemo.models import adapters


@pytest.fixture
def add_file(tmp_path, monkeypatch):
    def add(package, name, source):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
        added.append(f"{package.__name__}.{name}")
        return added[-1]

    added = []
    yield add
    for name in added:
        del sys.modules[name]


def test_an_attack(add_file, monkeypatch, vitdemo):
    source = """
        from vitdemo.attacks.baselines import one_direction

        def darken(runner, rows, settings):
            return one_direction(runner, rows, settings, lambda _, x, __: -x, gradients=0)
    """
    module = add_file(attacks, "darken", source)
    monkeypatch.setitem(ATTACKS, "dark", Attack("Dark", f"{module}:darken", is_baseline=True))
    flags = ("--model", "cifar10-vit", "--attack", "dark", "--epsilons", 255, "--json")
    clean, black = vitdemo("attack", *flags).json["curve"]
    assert black["accuracy"] <= 0.2 < clean["accuracy"]


def test_a_map(add_file, monkeypatch, vitdemo, tmp_path):
    source = """
        from vitdemo.explanations.cells import Saliency, grid_of, sum_cells

        def saliency(model, pixels, target, *, seed):
            yield Saliency(sum_cells(pixels, grid_of(model)))
    """
    add_file(explanations, "light", source)
    monkeypatch.setitem(METHODS, "light", Method("Light", "light", (), 1))
    tiny.Image.new("RGB", (32, 32), "white").save(tmp_path / "white.png")
    flags = ("--model", "cifar10-vit", "--method", "light", "--json")
    assert vitdemo("explain", tmp_path / "white.png", *flags).json["map"] == [[3 * 4 * 4] * 8] * 8


def test_a_library(add_file, monkeypatch, tmp_path):
    source = """
        from torch import nn
        from vitdemo.models.adapters.generic import measured, wrap_module
        from vitdemo.models.preprocess import Preprocess

        def open_model(name, source):
            mean = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
            return measured(name, mean, Preprocess.plain((8, 8), 3), ["red", "green", "blue"])
    """
    line = adapters.Adapter(add_file(adapters, "colours", source), "colours", "palette")
    monkeypatch.setattr(adapters, "ADAPTERS", (*adapters.ADAPTERS, line))
    (tmp_path / "config.json").write_text('{"palette": "rgb"}')
    assert library.evaluate(tmp_path, tiny.colour_folders(tmp_path / "set", 2)).accuracy == 1
