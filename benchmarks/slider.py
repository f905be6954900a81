"""From a slider's input to the repaint, in Chromium, beside a Gradio slider that asks Python.

vitdemo export SITE
python -m benchmarks.slider SITE
"""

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
from tests.browser.driving import open_tab, serving, settled, small_models

# A task that is queued from an animation frame runs once that frame is painted.
MEASURE = """async ([slider, text]) => {
    const times = [];
    const input = document.querySelector(slider);
    const shown = () => document.querySelector(text).textContent;
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    for (let move = 1; move <= 300; move++) {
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


def open_site(page: Page, site: Path) -> str:
    """Says what the site weighs, and how much of that is asked for before its first picture."""
    asked = []
    page.on("request", lambda sent: sent.url.startswith("file:") and asked.append(sent.url))
    page.goto((site / "index.html").resolve().as_uri())
    settled(page, "anatomy")
    first = [Path(url2pathname(urlparse(url).path)) for url in asked]
    whole, before = (sum(f.stat().st_size for f in fs) / 1e6 for fs in (site.rglob("*.*"), first))
    return f"The site has {whole:.1f} MB, and loads {before:.1f} MB before its first picture."


def main(site: Path) -> None:
    with gr.Blocks(analytics_enabled=False) as peer:
        slider, echo = gr.Slider(0, 73, 0, step=1), gr.HTML("0", elem_id="echo")
        slider.input(str, slider, echo, trigger_mode="always_last", show_progress="hidden")
    rows = []
    with TemporaryDirectory() as cache, serving(cache) as address, sync_playwright() as playwright:
        page = chromium.launch(playwright).new_page(viewport={"width": 1440, "height": 900})

        def measure(name: str, slider: str, text: str) -> None:
            page.wait_for_selector(slider)
            while psutil.cpu_percent(interval=1) > 10:  # a model that was asked for goes on loading
                page.wait_for_timeout(1000)
            asked = []
            page.on("request", lambda sent: sent.url.startswith("http") and asked.append(sent))
            times = page.evaluate(MEASURE, [slider, text])
            rows.append(
                (name, f"{median(times):.1f}", f"{quantiles(times, n=20)[-1]:.1f}", len(asked))
            )

        def measure_epsilon(name: str) -> None:
            settled(page, "robustness")
            settled(page, "closeup")
            assert page.locator("#robustness .gallery button").count() == 200
            measure(name, "#robustness [type=range]", "#robustness .sentence")

        page.goto(address)
        settled(page, "anatomy")
        small_models(page)
        measure_epsilon("the epsilon slider, in the app")
        weight = open_site(page, site)
        open_tab(page, "Attack")
        measure_epsilon("the same, in the exported site")
        page.goto(peer.launch(prevent_thread_lock=True, quiet=True)[1])
        measure("a Gradio slider whose value Python echoes", "[type=range]", "#echo .prose")
    header = ("", "median, ms", "95th percentile, ms", "requests")
    moves = "300 moves over 73 stops, with 200 tiles and the close-up, in headless Chromium"
    note = f"{moves}. {weight} {hardware(torch.device('cpu'))}."
    write_table("benchmarks.md", "slider", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
