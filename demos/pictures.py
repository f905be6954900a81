"""The docs' pictures, from the screenshots of `tests/browser/test_look.py`. `make pictures`."""

from pathlib import Path

from PIL import Image

from demos.publish import FIGURES

SCREENSHOTS = Path("screenshots")
MASTHEAD = 102  # px. It is cut off, since the tests put images of their own in it
HEIGHTS = {
    "patches": 900,
    "attention": 900,
    "features": 720,
    "captions": 1000,
    "zero-shot": 1020,
    "compare": 900,
    "your-model": 1300,
}


def main() -> None:
    for name, height in HEIGHTS.items():
        page = Image.open(SCREENSHOTS / f"{name}.png").convert("RGB")
        shown = page.crop((40, MASTHEAD, page.width - 40, min(height, page.height)))
        shown.save(FIGURES / f"{name}.webp", quality=88)
    frames = (Image.open(path) for path in sorted(SCREENSHOTS.glob("slider-*.png")))
    first, *rest = (each.crop((40, MASTHEAD, each.width - 40, each.height)) for each in frames)
    pauses = [1200, *[330] * (len(rest) - 1), 1200]
    first.save(FIGURES / "slider.webp", append_images=rest, duration=pauses, loop=0, quality=70)


if __name__ == "__main__":
    main()
