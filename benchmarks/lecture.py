"""Start-up, and each tab's example, after `vitdemo warm` and with the Hub out of reach.

vitdemo warm
python -m benchmarks.lecture
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from playwright.sync_api import sync_playwright

from demos.publish import hardware, write_table
from tests.browser import chromium
from tests.browser.driving import PATIENCE, TABS, open_tab, serving, settled
from tests.processes import free_port
from vitdemo.storage import cache_folder

BARE = (
    "import sys, gradio; gradio.Interface(str, 'text', 'text').launch(server_port=int(sys.argv[2]))"
)
DRAWN = "names => names.every(n => document.querySelector(`#${n} [data-status=done]`))"


def main() -> None:
    rows = []

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        rows.append((name, f"{time.perf_counter() - started:.2f}"))

    with timed("`vitdemo --help`"):
        subprocess.run([sys.executable, "-m", "vitdemo", "--help"], check=True, capture_output=True)
    offline = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "GRADIO_ANALYTICS_ENABLED": "0"}
    with sync_playwright() as playwright:
        browser = chromium.launch(playwright)
        page, started = browser.new_page(), time.perf_counter()
        with serving(cache_folder(), command=(sys.executable, "-c", BARE), **offline) as address:
            page.goto(address)
            page.get_by_role("button", name="Submit").wait_for()
            rows.append(("a bare Gradio app, to its page", f"{time.perf_counter() - started:.2f}"))
        page.close()

        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(PATIENCE)
        started = time.perf_counter()
        with serving(cache_folder(), **offline) as address:
            page.goto(address)
            page.get_by_role("button", name="Upload", exact=True).wait_for()
            rows.append(("`python app.py`, to its page", f"{time.perf_counter() - started:.2f}"))
            for tab, views in TABS.items():
                with timed(f"the example under {tab}"):
                    open_tab(page, tab)
                    page.wait_for_function(DRAWN, arg=list(views))
            open_tab(page, "Zero-shot")
            with timed("new labels under Zero-shot, which load the model"):
                labels = page.get_by_label("Labels, with commas or on lines")
                labels.fill(f"saucer, bus {time.time():.0f}")  # no earlier run has stored these
                labels.blur()
                page.locator("#zero_shot .sentence", has_text="“saucer” first").wait_for()
            settled(page, "zero_shot")
    write_table(
        "benchmarks.md", "lecture", ("", "seconds"), rows, f"{hardware(torch.device('cpu'))}."
    )


if __name__ == "__main__":
    main()
