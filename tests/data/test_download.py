"""The set `cifar10`, from a local server that has a small archive of the same form."""

import hashlib
import pickle
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from torchvision.datasets import CIFAR10

from vitdemo import InputError
from vitdemo.data.labelled import open_set

PIXELS = np.random.default_rng(0).integers(256, size=(3, 3, 32, 32), dtype=np.uint8)


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


@pytest.fixture
def archive(tmp_path, monkeypatch):
    (folder := tmp_path / CIFAR10.base_folder).mkdir()
    batch, names = folder / "test_batch", folder / "batches.meta"
    batch.write_bytes(pickle.dumps({"data": PIXELS.reshape(3, -1), "labels": [1, 0, 1]}))
    names.write_bytes(pickle.dumps({"label_names": ["frog", "ship"]}))
    shutil.make_archive(tmp_path / "cifar", "gztar", tmp_path, folder.name)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name, value in {
        "url": f"http://127.0.0.1:{server.server_port}/cifar.tar.gz",
        "tgz_md5": md5(tmp_path / "cifar.tar.gz"),
        "train_list": [[batch.name, md5(batch)]],
        "test_list": [[batch.name, md5(batch)]],
        "meta": CIFAR10.meta | {"md5": md5(names)},
    }.items():
        monkeypatch.setattr(CIFAR10, name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path / "cifar.tar.gz"
    server.shutdown()
    server.server_close()


def test_a_cut_download_is_named_and_the_next_is_kept_with_exact_pixels(archive):
    whole = archive.read_bytes()
    archive.write_bytes(whole[:-100])
    with pytest.raises(InputError, match="could not be downloaded"):
        open_set("cifar10")
    archive.write_bytes(whole)
    open_set("cifar10")
    archive.unlink()
    examples = open_set("cifar10").examples
    assert [example.label for example in examples] == ["ship", "frog", "ship"]
    opened = np.stack([example.open() for example in examples])
    assert (opened.transpose(0, 3, 1, 2) == PIXELS).all()
