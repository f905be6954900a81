"""Two apps on one machine, as when a lecturer starts a second one and stops it again."""

import signal
import sys
from pathlib import Path

import httpx
import pytest

from tests.app.in_process import serving_here
from tests.browser.driving import running
from vitdemo.data.samples import CIFAR10

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")

# A test run in the background may ignore these signals, and the app would inherit that.
START = """
import signal
from vitdemo import cli

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
cli.main()
"""


@pytest.fixture(scope="module")
def first():
    with serving_here(local=False) as address:
        yield address


def upload(address):
    """Where the server has put the photo."""
    photo = {"files": ("ship.png", (CIFAR10 / "ship/01.png").read_bytes())}
    answer = httpx.post(f"{address.rstrip('/')}/gradio_api/upload", files=photo, timeout=90)
    return Path(answer.json()[0])


@pytest.mark.parametrize(
    "stop",
    [
        "SIGTERM",
        pytest.param("SIGINT", marks=pytest.mark.slow),
        pytest.param("SIGHUP", marks=pytest.mark.slow),
    ],
)
def test_an_app_that_stops_deletes_its_own_uploads_and_no_others(first, tmp_path, stop):
    kept = upload(first)
    with running(tmp_path / "cache", command=(sys.executable, "-c", START)) as (server, second):
        deleted = upload(second)
        assert deleted.exists()
        server.send_signal(getattr(signal, stop))
        server.wait(timeout=90)
    assert (kept.exists(), deleted.exists()) == (True, False)
