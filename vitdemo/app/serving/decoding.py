"""Photos are decoded a few at a time, since a full-size one takes hundreds of megabytes."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from PIL import Image

from vitdemo.data.depth import SharedRange
from vitdemo.data.images import open_image

LONGEST_SIDE = 1280
SMALL_PIXELS, PHONE_PIXELS = 2_000_000, 16_000_000


def scaled_down(path: Path, among: SharedRange | None = None) -> Image.Image:
    """The photo, at most `LONGEST_SIDE` pixels long. It waits only for photos of its own size."""
    small, phone, large = _decoders(os.getpid())
    pixels = _pixels_in(path)
    decoder = small if pixels <= SMALL_PIXELS else phone if pixels <= PHONE_PIXELS else large
    return decoder.submit(_decode, path, among).result()


@cache
def _decoders(_process: int) -> tuple[ThreadPoolExecutor, ...]:
    """Threads, and not a lock: memory that a thread has freed is mostly kept for that thread.

    ZeroGPU's forked worker inherits no threads, so each process has its own.
    """
    return ThreadPoolExecutor(2), ThreadPoolExecutor(2), ThreadPoolExecutor(1)


def _pixels_in(path: Path) -> int:
    try:
        with Image.open(path) as header:
            return header.width * header.height
    except Exception:  # `open_image` will name the fault
        return 0


def _decode(path: Path, among: SharedRange | None) -> Image.Image:
    image = open_image(path, among=among)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BICUBIC)
    return image
