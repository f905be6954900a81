"""How soon the Train tab's two losses fall, from the click, in Chromium with an empty cache.

python -m benchmarks.train_tab
"""

import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer
from playwright.sync_api import Locator, sync_playwright

from benchmarks.slider import wait_until_idle
from demos.publish import hardware, write_table
from tests.browser import chromium
from tests.browser.driving import open_tab, serving, settled

MOMENTS = (20, 40, 60)  # seconds after the click


def row_of(view: Locator, seconds: float) -> tuple[str, ...] | None:
    """The steps and the two losses, as the sentence under the chart gives them."""
    sentence = " ".join(view.locator(".sentence").all_inner_texts())
    steps = re.search(r"In (\d+) step", sentence)
    losses = re.findall(r"went from \d+\.\d+ to (\d+\.\d+)", sentence)
    return steps and (f"{seconds:.0f}", steps[1], *losses)


def main(screenshots: Path | None = None) -> None:
    rows = []
    with (
        TemporaryDirectory() as cache,
        serving(cache) as address,
        sync_playwright() as playwright,
    ):
        page = chromium.launch(playwright).new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{address}/#tab=train")
        open_tab(page, "Train")
        settled(page, "designs")
        wait_until_idle(page)
        view = settled(page, "learning")
        view.get_by_role("button", name="Train both").click()
        started = time.perf_counter()
        for moment in MOMENTS:
            page.wait_for_timeout(1000 * max(0, started + moment - time.perf_counter()))
            rows.append(row_of(view, moment) or (str(moment), "0", "", ""))
            if screenshots:
                page.screenshot(path=screenshots / f"train-{moment}.png", full_page=True)
            if view.get_attribute("data-status") == "done":
                break
    header = ("seconds", "steps of 240", "loss of Pre-LN", "loss of 8 px patches")
    note = f"Guessing has a loss of 2.30. {hardware(torch.device('cpu'))}."
    write_table("benchmarks.md", "train tab", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
