"""The docs' pictures. `make pictures` takes the tabs' screenshots first, in `test_look.py`."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from PIL import Image
from playwright.sync_api import Locator, sync_playwright

from demos.publish import FIGURES
from tests.browser import chromium
from tests.browser.driving import PATIENCE, serving, settled, up_close

SCREENSHOTS = Path("screenshots")
MASTHEAD = 102  # px. It is cut off, since the tests put images of their own in it
HEIGHTS = {
    "patches": 906,
    "attention": 860,
    "features": 750,
    "captions": 1016,
    "zero-shot": 1010,
    "compare": 810,
    "your-model": 1260,
    "train": 670,
}
STOPS = (0, *range(1, 74, 4))
FRAME_MS, PAUSE_MS = 330, 1400


def crop_tabs() -> None:
    for name, height in HEIGHTS.items():
        page = Image.open(SCREENSHOTS / f"{name}.png").convert("RGB")
        shown = page.crop((40, MASTHEAD, page.width - 40, min(height, page.height)))
        shown.save(FIGURES / f"{name}.webp", quality=88)


def frames_of(card: Locator) -> list[Image.Image]:
    """The card at rising epsilons, without the notes under it."""
    card.page.evaluate("scrollTo(0, 0)")
    box, gallery = card.bounding_box(), card.locator(".gallery").bounding_box()
    assert box
    assert gallery
    box["height"] = gallery["y"] + gallery["height"] + 6 - box["y"]
    frames = []
    for stop in STOPS:
        card.get_by_role("slider").fill(str(stop))
        card.get_by_role("slider").blur()
        frames.append(Image.open(BytesIO(card.page.screenshot(clip=box))))
    return frames


def animate_card(cache: Path | str, images: int) -> None:
    """The zero-shot model, once its curve is complete. That takes minutes on a CPU."""
    with serving(cache) as address, sync_playwright() as playwright:
        page = chromium.launch(playwright).new_page(viewport={"width": 1280, "height": 900})
        page.goto(f"{address}/#tab=attack&attack-limit={images}")
        page.locator("#robustness [data-choice=model][data-name=default]").click(timeout=PATIENCE)
        card = settled(page, "robustness")
        up_close(card, ".*, photo")
        first, *rest = frames_of(card)
    pauses = [PAUSE_MS, *[FRAME_MS] * (len(rest) - 1), PAUSE_MS]
    first.save(FIGURES / "slider.webp", append_images=rest, duration=pauses, loop=0, quality=70)


def main(tabs: bool = True, cache: Path | None = None, images: int = 20) -> None:
    """With the `cache` of an earlier run of the app, the card's curves need not be computed."""
    if tabs:
        crop_tabs()
    with TemporaryDirectory() as empty:
        animate_card(cache or empty, images)


if __name__ == "__main__":
    typer.run(main)
