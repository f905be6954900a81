"""The photos that ship with vitdemo. Their credits are in `samples/README.md`."""

from pathlib import Path

FOLDER = Path(__file__).parent / "samples"
PHOTOS = {
    name: FOLDER / f"{name}.jpg"
    for name in ("coffee", "cat", "cat-and-coffee", "astronaut", "rocket", "temple", "flower")
}
CIFAR10 = FOLDER / "cifar10"
