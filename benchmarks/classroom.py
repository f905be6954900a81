"""A hundred visitors at once, through Gradio's own client, beside one visitor alone.

    python -m benchmarks.classroom

Each visitor pauses for 5 to 25 s between calls. Two calls in three are on a photo that nobody has
sent before. The rest are the caption and the curve that everyone asks for. Meanwhile one more
visitor keeps sweeps of the default zero-shot model running. Last, all send a new photo at once.
"""

import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import torch
import typer
from gradio_client import Client, handle_file

from demos.publish import hardware, write_table
from tests.browser.driving import serving
from vitdemo import open_image
from vitdemo.data.samples import PHOTOS

ACTIONS = {"/classify": 5, "/explain": 1, "/caption": 1, "/attack": 2}  # how often each is chosen
NAMES = list(PHOTOS)
MODEL = "vit-s16"


def visitor(address: str) -> Client:
    """By default a request reads all certificates, and so starves a server on these cores."""
    return Client(address, verbose=False, ssl_verify=False)


def unseen_copy(name: str, path: Path, dice: random.Random) -> Path:
    photo = open_image(PHOTOS[name])
    photo.putpixel((0, 0), tuple(dice.randbytes(3)))
    photo.save(path, compress_level=1)
    return path


def call(client: Client, action: str, photo: Path) -> tuple[Any, float]:
    """What tells this answer from another visitor's, and the seconds that it took."""
    started = time.perf_counter()
    if action == "/attack":
        said = client.predict(model="cifar10-vit", api_name=action)["curve"]
    elif action == "/caption":
        said = client.predict(handle_file(PHOTOS["coffee"]), api_name=action)["captions"][0]["text"]
    else:
        answer = client.predict(handle_file(photo), MODEL, api_name=action)
        said = answer["top"][0]["label"] if action == "/classify" else answer["label"]
    return said, time.perf_counter() - started


def burst(
    address: str, folder: Path, pool: ThreadPoolExecutor, visitors: int, label: str
) -> tuple[Counter[str], float]:
    """How the calls ended, and the seconds until the last did."""
    clients = [visitor(address) for _ in range(visitors)]
    photos = [
        unseen_copy("cat", folder / f"burst-{n}.png", random.Random(f"burst {n}"))
        for n in range(visitors)
    ]

    def end_of(client: Client, photo: Path) -> str:
        try:
            return "right" if call(client, "/classify", photo)[0] == label else "wrong"
        except Exception as error:
            return "told that the server was busy" if "busy" in str(error) else "lost"
        finally:
            client.close()

    started = time.perf_counter()
    return Counter(pool.map(end_of, clients, photos)), time.perf_counter() - started


def main(visitors: int = 100, minutes: int = 5) -> None:
    seconds, faults, memory = defaultdict(list), [], []
    sweeps_ended = 0
    with TemporaryDirectory() as folder, serving(folder) as address:
        (server,) = psutil.Process().children()
        host = visitor(address)
        labels = {name: call(host, "/classify", PHOTOS[name])[0] for name in NAMES}
        fresh = (unseen_copy("cat", Path(folder, f"{n}.png"), random.Random(-n)) for n in count(1))
        alone = {action: call(host, action, next(fresh)) for action in ACTIONS}
        clients = [visitor(address) for _ in range(visitors)]  # they join in turn
        end = time.monotonic() + 60 * minutes

        def visit(number: int) -> None:
            dice, client = random.Random(number), clients[number]
            while time.monotonic() + (pause := dice.uniform(5, 25)) < end:
                time.sleep(pause)
                name, (action,) = dice.choice(NAMES), dice.choices([*ACTIONS], ACTIONS.values())
                photo = unseen_copy(name, Path(folder, f"visitor-{number}.png"), dice)
                try:
                    said, taken = call(client, action, photo)
                except Exception as error:
                    said, taken = error, 0.0
                seconds[action].append(taken)
                is_on_photo = action in ("/classify", "/explain")
                if said != (labels[name] if is_on_photo else alone[action][0]):
                    faults.append((action, said))
            client.close()

        with ThreadPoolExecutor(visitors) as pool:
            visits, limits = [pool.submit(visit, n) for n in range(visitors)], count(20, -1)
            sweep = host.submit(limit=next(limits), api_name="/attack")
            for _ in range(minutes):
                memory.append([])
                for _ in range(60):
                    time.sleep(1)
                    memory[-1].append(server.memory_info().rss / 1e9)
                    if sweep.done() and sweep.result():
                        sweeps_ended += 1
                        sweep = host.submit(limit=next(limits), api_name="/attack")
            sweep.cancel()
            for each in visits:
                each.result()
            ends, burst_seconds = burst(address, Path(folder), pool, visitors, labels["cat"])
        host.close()

    print(*faults, sep="\n")
    rows = [
        (
            f"`{action}`",
            f"{alone[action][1]:.1f}",
            len(taken := seconds[action]),
            sum(failed == action for failed, _ in faults),
            f"{median(taken):.1f}",
            f"{quantiles(taken, n=20)[-1]:.1f}",
        )
        for action in ACTIONS
    ]
    header = ("", "alone and new, s", "calls", "failed or wrong", "median, s", "95th percentile, s")
    usual, most = (", ".join(f"{of(each):.1f}" for each in memory) for of in (median, max))
    note = f"The server's memory in GB, minute by minute: median {usual}; peak {most}.\n"
    note += f"Sweeps that ended meanwhile: {sweeps_ended}.\n"
    counted = ", ".join(f"{number} {end}" for end, number in ends.items())
    note += f"All at once: {counted}, within {burst_seconds:.0f} s.\n"
    note += f"{visitors} visitors, on `{MODEL}`. {hardware(torch.device('cpu'))}."
    write_table("benchmarks.md", "classroom", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
