import os
import shutil
from types import SimpleNamespace

import pytest

import vitdemo
from tests import tiny
from vitdemo.api import cache, models
from vitdemo.models.catalog import CATALOG
from vitdemo.storage import cache_folder

LARGE = 100_000  # bytes, which get a file of their own


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:20] + b[21:]])
@pytest.mark.parametrize("damaged", ["*.val", "cache.db"])
def test_a_damaged_entry_or_index_is_a_miss_and_is_then_replaced(damage, damaged):
    entry = os.urandom(LARGE)
    cache.write("key", entry)
    (file,) = cache_folder().rglob(damaged)
    file.write_bytes(damage(file.read_bytes()))
    assert cache.read("key") in (None, entry)
    for _ in range(2):  # the first may be the one to find the damage
        cache.write("key", entry)
    assert cache.read("key") == entry


def test_a_cache_that_cannot_be_written_costs_no_result(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VITDEMO_CACHE", str(tmp_path / "file"))
    assert vitdemo.attack("cifar10-vit", limit=2).count == 2


def test_the_disk_cache_drops_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 30 * LARGE)
    for key in range(60):
        cache.write(str(key), os.urandom(LARGE))
        assert cache.read("0")
    assert (cache.read("1"), bool(cache.read("59"))) == (None, True)
    assert sum(file.stat().st_size for file in cache_folder().rglob("*.val")) <= 30 * LARGE


def test_loaded_models_are_bounded(saved, monkeypatch):
    models._load.cache_clear()
    monkeypatch.setattr(models, "MAX_BYTES", 25 * models.MAX_BYTES)  # each now fills half the room
    first, *others = (models.ModelRef(saved(kind)) for kind in ("timm", "vit", "resnet"))
    model = first.load()
    assert first.load() is model
    for ref in others:
        ref.load()
    assert first.load() is not model
    models._load.cache_clear()


def test_new_weights_at_an_old_path_are_loaded_again(tmp_path):
    answers = []
    for name in ("cifar10-vit", "cifar10-vit-robust"):
        shutil.copytree(CATALOG[name].source, tmp_path / "mine", dirs_exist_ok=True)
        os.utime(tmp_path / "mine/model.safetensors")
        answers.append(vitdemo.classify(tmp_path / "mine", tiny.noise()).top)
        assert answers[-1] == vitdemo.classify(name, tiny.noise()).top
    assert answers[0] != answers[1]


def test_weights_may_fill_only_half_of_a_small_card(monkeypatch):
    card = SimpleNamespace(total_memory=4 * 10**9)
    monkeypatch.setattr(models.torch.cuda, "get_device_properties", lambda _: card)
    on_the_card = SimpleNamespace(is_cuda=True, nbytes=2 * 10**9, device="cuda")
    assert models._room_of(on_the_card) == models.MAX_BYTES
