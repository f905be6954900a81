"""From a slider's input to the repaint, in Chromium, beside a Gradio slider that asks Python.

python -m benchmarks.slider
"""

from statistics import median, quantiles
from tempfile import TemporaryDirectory

import gradio as gr
import psutil
import torch
from playwright.sync_api import sync_playwright

from demos.publish import hardware, write_table
from tests.browser import chromium
from tests.browser.driving import serving, settled, small_models

# A task that is queued from an animation frame runs once that frame is painted.
MEASURE = """async ([slider, text]) => {
    const times = [];
    const input = document.querySelector(slider);
    const shown = () => document.querySelector(text).textContent;
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    for (let move = 1; move <= 100; move++) {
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


def main() -> None:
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
                (name, f"{median(times):.0f}", f"{quantiles(times, n=20)[-1]:.0f}", len(asked))
            )

        page.goto(address)
        settled(page, "anatomy")
        small_models(page)
        settled(page, "closeup")
        assert page.locator("#robustness .gallery button").count() == 200
        measure("the epsilon slider", "#robustness [type=range]", "#robustness .sentence")
        page.goto(peer.launch(prevent_thread_lock=True, quiet=True)[1])
        measure("a Gradio slider whose value Python echoes", "[type=range]", "#echo .prose")
    header = ("", "median, ms", "95th percentile, ms", "requests")
    moves = "100 moves over 73 stops, with 200 tiles and the close-up, in headless Chromium"
    note = f"{moves}. {hardware(torch.device('cpu'))}."
    write_table("benchmarks.md", "slider", header, rows, note)


if __name__ == "__main__":
    main()
