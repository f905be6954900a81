"""A device's sweeps beside the CPU's, and its gradients a second. `make gpu-check` runs it.

    python -m benchmarks.gpu --device cuda

It downloads nothing. The CLIP has random weights, and its labels are its own answers, so its rows
measure speed alone. The target is 15,000 gradients a second on an H100.
"""

import time
from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
import typer
from transformers import CLIPConfig, CLIPModel

from demos.publish import hardware, write_table
from vitdemo import load
from vitdemo.attacks.pgd import margin_gradient
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import FINE, AttackSettings, stops
from vitdemo.data.in_memory import memory_set
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED_200
from vitdemo.evaluation.robustness import robustness_curve
from vitdemo.models.adapters.transformers_zero_shot import Clip
from vitdemo.models.hardware import pick_device
from vitdemo.models.preprocess import Preprocess
from vitdemo.progress import finish

TOLERANCE = 3  # points of accuracy at any stop. Gradients in bfloat16 take other paths
Row = tuple[object, ...]


def timed(title: str, run: Callable[[], int]) -> Row:
    started = time.perf_counter()
    gradients, seconds = run(), time.perf_counter() - started
    return title, f"{gradients:,}", f"{seconds:.2f}", f"{gradients / seconds:,.0f}"


def swept(plan: Plan, accuracies: list[float]) -> int:
    outcomes = finish(attack_set(plan)).outcomes
    accuracies[:] = (each.accuracy for each in robustness_curve(outcomes, plan.settings.epsilons))
    return sum(outcome.gradients for outcome in outcomes)


def against_the_cpu(name: str, device: str, to_a_doubling: int) -> tuple[Row, float]:
    settings, images = AttackSettings(epsilons=stops("linf", to_a_doubling)), open_set(BUNDLED_200)
    here, there = (plan_attack(load(name, device=d), images, settings) for d in ("cpu", device))
    here.model.allows_bfloat16 = False
    exact: list[float] = []
    found: list[float] = []
    swept(here, exact)
    row = timed(f"`{name}`, {len(exact) - 1} stops", lambda: swept(there, found))
    return row, 100 * max(abs(a - b) for a, b in zip(exact, found, strict=True))


def random_clip(device: str, count: int) -> Iterator[Row]:
    torch.manual_seed(0)
    network = CLIPModel(CLIPConfig())  # its defaults are ViT-B/32's
    model = Clip("random CLIP", network, None, Preprocess((224, 224), (224, 224)))
    model.labels, model.embeddings = tuple("0123456789"), F.normalize(torch.randn(10, 512), dim=1)
    model.to(device).eval().requires_grad_(False)
    pixels = torch.rand(count, 3, 224, 224)
    batches = pixels.to(device).split(100)
    classes = [model(batch).argmax(1) for batch in batches]
    plan = plan_attack(model, memory_set((pixels, torch.cat(classes).cpu())), AttackSettings())

    def plain() -> int:
        for batch in zip(batches, classes, strict=True):
            margin_gradient(model, *batch)[1].sum().item()
        return count

    for title, run in {"float32 gradients": plain, "the sweep": lambda: swept(plan, [])}.items():
        run()  # the first run pays for choosing kernels
        yield *timed(f"random CLIP ViT-B/32, {title}", run), ""


def main(device: str = "cuda") -> None:
    target, names = pick_device(device), ("cifar10-vit", "cifar10-vit-robust")
    compared = [against_the_cpu(name, device, fine) for name in names for fine in (1, FINE)]
    rows = [(*row, f"{gap:.1f}") for row, gap in compared]
    rows += random_clip(device, 8 if target.type == "cpu" else 1000)
    header = ("", "gradients", "seconds", "a second", "points from the CPU in float32")
    write_table("benchmarks.md", "gpu", header, rows, f"{hardware(target)}.")
    if (worst := max(gap for _, gap in compared)) > TOLERANCE:
        raise SystemExit(f"A curve lies {worst:.1f} points from the CPU's.")


if __name__ == "__main__":
    typer.run(main)
