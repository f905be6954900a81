"""The photos that ship with vitdemo. Their credits are in `samples/README.md`."""

from pathlib import Path

FOLDER = Path(__file__).parent / "samples"
PHOTOS = {
    name: FOLDER / f"{name}.jpg"
    for name in ("coffee", "cat", "cat-and-coffee", "astronaut", "rocket", "temple", "flower")
}
RELATED = {"coffee": "cat-and-coffee", "cat": "cat-and-coffee", "cat-and-coffee": "cat"}
CIFAR10 = FOLDER / "cifar10"
CIFAR10_200 = FOLDER / "cifar10-200.zip"
