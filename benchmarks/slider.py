"""The Attack card in Chromium: how soon its slider works, and how fast it repaints.

Beside it stands a Gradio slider that asks Python. With the folder that `vitdemo export` wrote, the
site's slider is measured too.

python -m benchmarks.slider [--site SITE]
"""

import time
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from urllib.parse import urlparse
from urllib.request import url2pathname

import gradio as gr
import psutil
import torch
import typer
from playwright.sync_api import Page, sync_playwright

from demos.publish import hardware, write_table
from tests.browser import chromium
from tests.browser.driving import open_tab, serving, settled, small_models, up_close

SLIDER, SENTENCE = "#robustness [type=range]", "#robustness .lead .sentence"
IDLE_PERCENT, MOST_IDLE_WAITS = 10, 60
# A task that is queued from an animation frame runs once that frame is painted.
MEASURE = """async ([slider, text, moves]) => {
    const times = [];
    const input = document.querySelector(slider);
    const shown = () => document.querySelector(text).textContent;
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    for (let move = 1; move <= moves; move++) {
        await new Promise((done) => setTimeout(done, 20 + (move % 17)));
        const [before, started] = [shown(), performance.now()];
        input.value = (input.valueAsNumber + 1) % 74;
        input.dispatchEvent(new Event("input", { bubbles: true }));
        do {
            await painted();
            if (performance.now() - started > 5000) throw Error(`${text} stays at "${before}"`);
        } while (shown() === before);
        times.push(performance.now() - started);
    }
    return times;
}"""
HAS_TWENTY = """(text) =>
    Number(document.querySelector(text)?.textContent.match(/ of (\\d+) images/)?.[1]) >= 20"""


def wait_until_idle(page: Page) -> None:
    """A model that was asked for goes on loading."""
    for _ in range(MOST_IDLE_WAITS):
        if psutil.cpu_percent(interval=1) < IDLE_PERCENT:
            return
        page.wait_for_timeout(100)
    print("The machine is busy, so these times are too long.")


def first_opening(page: Page) -> str:
    """From the click on the tab, with an empty cache, until a move of the slider is painted."""
    started = time.perf_counter()
    open_tab(page, "Attack")
    page.wait_for_function(HAS_TWENTY, arg=SENTENCE)
    page.evaluate(MEASURE, [SLIDER, SENTENCE, 1])
    curve = time.perf_counter() - started
    page.wait_for_selector("#robustness .panels .fooled")
    image = time.perf_counter() - started
    return (
        f"With an empty cache, the slider moves a curve of 20 images {curve:.1f} s after the click "
        f"on the tab, and the fooled image is there after {image:.1f} s."
    )


def repaints(page: Page, slider: str, text: str, moves: int) -> tuple[str, str, int]:
    page.wait_for_selector(slider)
    wait_until_idle(page)
    asked = []
    page.on("request", lambda sent: sent.url.startswith("http") and asked.append(sent))
    times = page.evaluate(MEASURE, [slider, text, moves])
    return f"{median(times):.1f}", f"{quantiles(times, n=20)[-1]:.1f}", len(asked)


def repaints_of_card(page: Page, moves: int) -> tuple[str, str, int]:
    card = settled(page, "robustness")
    card.locator("[data-choice=model][data-name=cifar10-vit]").click()
    up_close(card, "cifar10-vit, .*")
    assert card.locator(".gallery button").count() == 200
    return repaints(page, SLIDER, SENTENCE, moves)


def open_site(page: Page, site: Path) -> str:
    """Says what the site weighs, and how much of that is asked for before its first picture."""
    asked = []
    page.on("request", lambda sent: sent.url.startswith("file:") and asked.append(sent.url))
    page.goto((site / "index.html").resolve().as_uri())
    settled(page, "anatomy")
    whole = sum(file.stat().st_size for file in site.rglob("*.*")) / 1e6
    first = sum(Path(url2pathname(urlparse(url).path)).stat().st_size for url in asked) / 1e6
    return f"The site has {whole:.1f} MB, and loads {first:.1f} MB before its first picture."


def main(site: Path | None = None, moves: int = 300) -> None:
    with gr.Blocks(analytics_enabled=False) as peer:
        slider, echo = gr.Slider(0, 73, 0, step=1), gr.HTML("0", elem_id="echo")
        slider.input(str, slider, echo, trigger_mode="always_last", show_progress="hidden")
    with TemporaryDirectory() as cache, serving(cache) as address, sync_playwright() as playwright:
        page = chromium.launch(playwright).new_page(viewport={"width": 1280, "height": 800})
        page.goto(address)
        settled(page, "anatomy")
        wait_until_idle(page)
        notes = [first_opening(page)]
        small_models(page)
        rows = [("the epsilon slider, in the app", *repaints_of_card(page, moves))]
        if site:
            notes.append(open_site(page, site))
            open_tab(page, "Attack")
            rows.append(("the same, in the exported site", *repaints_of_card(page, moves)))
        page.goto(peer.launch(prevent_thread_lock=True, quiet=True)[1])
        echoed = repaints(page, "[type=range]", "#echo .prose", moves)
        rows.append(("a Gradio slider whose value Python echoes", *echoed))
    header = ("", "median, ms", "95th percentile, ms", "requests")
    what = f"{moves} moves over 73 stops, with 200 tiles and the image, in headless Chromium."
    note = " ".join([what, *notes, f"{hardware(torch.device('cpu'))}."])
    write_table("benchmarks.md", "slider", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
