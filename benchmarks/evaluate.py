"""`evaluate` beside a plain timm and DataLoader loop, and its memory as a set grows tenfold.

    python -m benchmarks.evaluate IMAGENET CIFAR10

IMAGENET has ImageNet photos in class folders. CIFAR10 has at least 25,000 training images.
"""

import time
from collections.abc import Callable
from statistics import median

import timm
import torch
import typer
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

from benchmarks.memory import run_measured
from demos.publish import hardware, write_table
from vitdemo import evaluate, load
from vitdemo.data.labelled import open_set


def main(imagenet: str, cifar10: str, model: str = "resnet18.a1_in1k") -> None:
    # First, while this process is small: a child's peak starts from its parent's.
    command = ("evaluate", cifar10, "--split", "train", "--model", "cifar10-vit", "--limit")
    peaks = [(f"{n:,}", f"{run_measured(*command, n)[1]:.2f}") for n in (2500, 25_000)]
    write_table("benchmarks.md", "evaluate memory", ("images", "peak memory, GB"), peaks)

    loaded = load(model)
    device = loaded.device
    network = timm.create_model(model, pretrained=True).eval().to(device)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    ids = timm.data.ImageNetInfo().label_names()

    def ours() -> float:
        return evaluate(loaded, imagenet).accuracy

    @torch.no_grad()
    def plain(workers: int) -> float:
        images = ImageFolder(imagenet, transform)
        outputs = torch.tensor([ids.index(name) for name in images.classes])
        batches = DataLoader(images, batch_size=32, num_workers=workers)
        hits = (network(x.to(device)).argmax(1).cpu() == outputs[y] for x, y in batches)
        return torch.cat(list(hits)).float().mean().item()

    loops: dict[str, Callable[[], float]] = {
        "vitdemo": ours,
        "timm and DataLoader": lambda: plain(0),
        "the same, with two workers": lambda: plain(2),
    }
    seconds, accuracies = {name: [] for name in loops}, {}
    for name, loop in [*loops.items()] * 3:  # in turns, so that all feel the same drift
        started = time.perf_counter()
        accuracies[name] = loop()
        seconds[name].append(time.perf_counter() - started)
    rows = [(name, f"{median(seconds[name]):.1f}", f"{accuracies[name]:.1%}") for name in loops]
    note = f"`{model}` on {len(open_set(imagenet))} photos. {hardware(device)}."
    write_table("benchmarks.md", "evaluate", ("", "seconds", "accuracy"), rows, note)


if __name__ == "__main__":
    typer.run(main)
