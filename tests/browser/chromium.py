"""Finding a Chromium for Playwright. Run as a module, it fetches Playwright's if there is none."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import Error, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",  # without a screen it would be emulated, on the cores that the server needs
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # no other host can be reached
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


def on_path():
    return next(filter(None, map(shutil.which, NAMES)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=on_path(), args=FLAGS)


@contextmanager
def opened():
    """For a fixture. Without a Chromium the test is skipped, except in CI."""
    with sync_playwright() as playwright:
        try:
            launched = launch(playwright)
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("there is no Chromium: run `make browser`")
        yield launched
        launched.close()


if __name__ == "__main__" and not on_path():
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
