"""The running app on an address that others can reach, with uploads that expire in a second."""

import sys
import time

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.browser.driving import serving
from tests.processes import QUIET
from vitdemo.data.samples import CIFAR10

pytestmark = pytest.mark.slow
START = "from vitdemo import cli; from vitdemo.app import launch; "
START += "launch.SWEEP_EVERY = launch.FILE_LIFETIME = 3; cli.main()"


def test_a_visitor_names_no_path_and_her_upload_is_deleted(saved, colours, tmp_path):
    uploads, ship = tmp_path / "uploads", handle_file(CIFAR10 / "ship/01.png")
    how = {"command": (sys.executable, "-c", START), "GRADIO_TEMP_DIR": str(uploads)}
    with serving(tmp_path / "cache", "--host", "0.0.0.0", **how) as address:
        client = Client(address, **QUIET)
        answer = client.predict(ship, "cifar10-vit", api_name="/classify")
        assert answer["top"][0]["label"] == "ship"
        with pytest.raises(AppError, match="not in the list of choices"):
            client.predict(ship, saved("timm"), api_name="/classify")
        with pytest.raises(AppError, match="not in the list of choices"):
            client.predict(str(colours), "cifar10-vit", api_name="/attack")
        client.close()
        for _ in range(60):
            if not (left := list(uploads.rglob("*.png"))):
                break
            time.sleep(0.5)
        assert (uploads.is_dir(), left) == (True, [])
        assert any(uploads.glob("*/uploads/*"))  # the upload left its empty folder here
