"""An output's place is claimed, and its file is written whole or not at all."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from tests import tiny
from vitdemo import InputError, storage
from vitdemo.data.labelled import open_set


def test_a_claimed_place_is_refused_under_any_name_until_the_claim_ends(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with storage.claim(tmp_path / "runs/a"), storage.claim(tmp_path / "runs/b"):
        for name in ("runs/a", "link/runs/a", "runs/../runs/a/"):
            with pytest.raises(InputError, match="Another run"), storage.claim(tmp_path / name):
                pass
    with storage.claim(tmp_path / "runs/a"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["link"]


def test_a_claim_holds_between_processes_and_ends_with_a_kill(tmp_path):
    code = "import sys, vitdemo.storage as s\nwith s.claim(sys.argv[1]): print(flush=True); input()"
    command = [sys.executable, "-c", code, tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="Another run"), storage.claim(tmp_path / "out"):
            pass
        other.kill()
    with storage.claim(tmp_path / "out"):
        pass
    assert not list(tmp_path.iterdir())


@contextmanager
def room_for(size):
    """Files that grow past this size fail as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


WEIGHTS = {"weight": torch.zeros(10**6)}
WRITERS = {
    "bytes": lambda draft: draft.write_bytes(bytes(4 * 10**6)),
    "torch": lambda draft: torch.save(WEIGHTS, draft),
    "safetensors": lambda draft: save_file(WEIGHTS, draft),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_is_named_and_the_old_file_stays(tmp_path, writer):
    (path := tmp_path / "weights").write_text("old")
    with (
        room_for(10**6),
        pytest.raises(InputError, match="weights: the disk is full"),
        storage.atomic(path) as draft,
    ):
        WRITERS[writer](draft)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"weights": "old"}


def test_a_scratch_file_takes_its_room_at_once():
    with storage.scratch_file(3 * 10**6) as file:
        assert os.fstat(file.fileno()).st_size == 3 * 10**6
    for size in (3 * 10**6, 10**18):
        with (
            room_for(10**6),
            pytest.raises(InputError, match="TMPDIR"),
            storage.scratch_file(size),
        ):
            pass


def test_a_half_moved_folder_is_no_set_and_leaves_nothing_in_the_next(tmp_path, monkeypatch):
    def killed_at_green(file, place, replace=Path.replace):
        if place.parent.name == "green":
            raise KeyboardInterrupt
        return replace(file, place)

    (out := tmp_path / "sets/test").mkdir(parents=True)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", killed_at_green)
        with storage.atomic_folder(out) as draft:
            tiny.colour_folders(draft, 3)
    for source in (out, out.parent, shutil.make_archive(tmp_path / "set", "zip", out)):
        with pytest.raises(InputError, match="is unfinished"):
            open_set(source)
    with storage.atomic_folder(out) as draft:
        tiny.colour_folders(draft, 1)
    assert len(open_set(out)) == 3


@pytest.mark.parametrize(
    ("text", "name"),
    [("tea", "tea"), ('a/b*?"<>|', "a_b______"), ("..", "__"), ("Aux", "_Aux"), ("etc.", "etc_")],
)
def test_a_label_becomes_a_name_that_windows_can_hold(text, name):
    assert storage.safe_name(text) == name
