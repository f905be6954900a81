import gc
import json
import sys
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests import tiny
from vitdemo import cli
from vitdemo.api import models as loaded
from vitdemo.errors import ModelUnavailable

SHARED = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

gc.set_threshold(50_000)  # the libraries hold a million objects, which are slow to scan so often


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a server, or large models, go to one worker."""
    for item in items:
        for name in ("browser", "weights"):
            if item.get_closest_marker(name):
                item.add_marker(pytest.mark.xdist_group(name))


def seed_by(name):
    """Random weights and pixels must not depend on which tests this worker has run before."""
    torch.manual_seed(zlib.crc32(name.encode()))


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef):
    seed_by(fixturedef.argname)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    seed_by(item.originalname)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VITDEMO_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the data sets in ../shared/data are absent")
    return SHARED


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a tiny model: "timm", or a kind that `tiny.save_transformers` knows."""

    @cache
    def folder(kind):
        path = tmp_path_factory.mktemp(kind)
        return str(tiny.save_timm(path) if kind == "timm" else tiny.save_transformers(path, kind))

    return folder


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    return tiny.colour_folders(tmp_path_factory.mktemp("colours"))


@pytest.fixture(scope="session")
def real():
    """A pretrained model, or a skip where the Hub refuses it."""

    def model(name):
        try:
            return loaded.choose(name, "classifier", "cpu").load()
        except ModelUnavailable as error:
            pytest.skip(str(error))

    return model


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        assert (self.code, self.out) == (2, "")
        last = self.err.splitlines()[-1]
        return last.startswith("Error: ") and all(word in last for word in words)


@pytest.fixture
def vitdemo(capsys, monkeypatch):
    """Runs the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["vitdemo", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            cli.main()
        return Ran(leaving.value.code or 0, *capsys.readouterr())

    return run
