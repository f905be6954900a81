"""The server's memory when many large photos arrive at once.

python -m benchmarks.phone_photos
"""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import torch
from gradio_client import handle_file

from benchmarks.classroom import MODEL, visitor
from demos.publish import hardware, write_table
from tests.browser.driving import serving
from vitdemo import open_image
from vitdemo.data.samples import PHOTOS

BURSTS = ((30, (4000, 3000)), (5, (12_000, 9000)))  # how many photos, and of what size


def different_photos(folder: Path, count: int, size: tuple[int, int]) -> list[Path]:
    photo, paths = open_image(PHOTOS["cat"]).resize(size), []
    for number in range(count):
        photo.paste((8 * number, 0, 0), (0, 0, 200, 200))
        paths.append(folder / f"{size[0]}-{number}.jpg")
        photo.save(paths[-1], quality=92)
    return paths


def memory_added(address: str, server: psutil.Process, photos: list[Path]) -> float:
    """At its peak, in GB."""
    clients = [visitor(address) for _ in photos]
    before = peak = server.memory_info().rss
    with ThreadPoolExecutor(len(photos)) as pool:
        calls = [
            pool.submit(client.predict, handle_file(photo), MODEL, api_name="/classify")
            for client, photo in zip(clients, photos, strict=True)
        ]
        while not all(call.done() for call in calls):
            peak = max(peak, server.memory_info().rss)
            time.sleep(0.02)
    for client, call in zip(clients, calls, strict=True):
        client.close()
        call.result()  # raises if it was lost
    return (peak - before) / 1e9


def main() -> None:
    rows = []
    with TemporaryDirectory() as folder, serving(folder) as address:
        (server,) = psutil.Process().children()
        memory_added(address, server, [PHOTOS["cat"]])  # loads the model
        for count, size in BURSTS:
            added = memory_added(address, server, different_photos(Path(folder), count, size))
            rows.append((f"{count} of {size[0] * size[1] / 1e6:.0f} megapixels", f"{added:.2f}"))
    header = ("photos sent at once", "memory added at the peak, GB")
    write_table("benchmarks.md", "phone-photos", header, rows, f"{hardware(torch.device('cpu'))}.")


if __name__ == "__main__":
    main()
