"""A device's sweeps beside the CPU's and beside torchattacks. `make gpu-check` runs it.

    python -m benchmarks.gpu --device cuda

It downloads nothing. The CLIP has random weights, and its labels are its own answers, so its rows
measure speed alone. On an H100 the targets are 15,000 gradients a second, and 1,000 images in 2 s.
Only a GPU's table is written into the docs.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import torch
import torch.nn.functional as F
import typer
from torch.profiler import profile
from transformers import CLIPConfig, CLIPModel

from benchmarks.peers import STEPS, tensors_of, with_torchattacks
from demos.publish import as_table, hardware, write_table
from vitdemo import load
from vitdemo.attacks.epsilons import FINE, stops
from vitdemo.attacks.outcome import Sweep
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.in_memory import memory_set
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED_200
from vitdemo.evaluation.robustness import robustness_curve
from vitdemo.models.adapters.transformers_zero_shot import Clip
from vitdemo.models.hardware import pick_device
from vitdemo.models.preprocess import Preprocess
from vitdemo.progress import finish

T = TypeVar("T")
Row = tuple[object, ...]

TOLERANCE = 3  # points of accuracy at any epsilon. Gradients in bfloat16 take other paths
PEER_BATCH = 250
REPEATS = 5
HEADER = ("", "images", "gradients", "seconds", "a second", "points from the CPU in float32")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The work must end by reading its result, so that a GPU has finished."""
    started = time.perf_counter()
    result = work()
    return result, time.perf_counter() - started


def row_of(title: str, plan: Plan, gradients: int, seconds: float, gap: str = "") -> Row:
    rate = f"{gradients / seconds:,.0f}"
    return title, len(plan.items), f"{gradients:,}", f"{seconds:.2f}", rate, gap


def gradients_of(sweep: Sweep) -> int:
    return sum(outcome.gradients for outcome in sweep.outcomes)


def beside_the_cpu(name: str, device: str, to_a_doubling: int, count: int) -> tuple[Row, float]:
    settings = AttackSettings(epsilons=stops("linf", to_a_doubling))
    images = open_set(BUNDLED_200).sample(count)
    on_cpu = plan_attack(load(name, device="cpu"), images, settings)
    on_cpu.model.allows_bfloat16 = False
    exact = finish(attack_set(on_cpu))

    plan = plan_attack(load(name, device=device), images, settings)
    sweep, seconds = timed(lambda: finish(attack_set(plan)))
    curves = (robustness_curve(each.outcomes, settings.epsilons) for each in (exact, sweep))
    gap = 100 * max(abs(a.accuracy - b.accuracy) for a, b in zip(*curves, strict=True))
    title = f"`{name}`, {len(settings.epsilons) - 1} epsilons"
    return row_of(title, plan, gradients_of(sweep), seconds, f"{gap:.1f}"), gap


def random_clip(device: str, count: int) -> Plan:
    torch.manual_seed(0)
    network = CLIPModel(CLIPConfig())  # its defaults are ViT-B/32's
    model = Clip("random CLIP", network, None, Preprocess((224, 224), (224, 224)))
    model.labels = tuple("0123456789")
    model.embeddings = F.normalize(torch.randn(10, 512), dim=1)
    model.to(device).eval().requires_grad_(False)
    pixels = torch.rand(count, 3, 224, 224)
    classes = torch.cat([model(batch.to(device)).argmax(1).cpu() for batch in pixels.split(100)])
    return plan_attack(model, memory_set((pixels, classes)), AttackSettings())


def beside_torchattacks(plan: Plan) -> list[Row]:
    """torchattacks runs one epsilon of the ten, and would take as long again for each other."""
    pixels, classes = tensors_of(plan)

    def peer(count: int) -> int:
        batches = zip(
            pixels[:count].split(PEER_BATCH), classes[:count].split(PEER_BATCH), strict=True
        )
        return sum(int(with_torchattacks(plan.model, *each, 1, "linf").sum()) for each in batches)

    if plan.model.device.type != "cpu":  # a first run pays for choosing kernels
        finish(attack_set(plan))
        peer(PEER_BATCH)
    sweep, ours = timed(lambda: finish(attack_set(plan)))
    _, theirs = timed(lambda: peer(len(pixels)))
    return [
        row_of("random CLIP B/32, our sweep of 10 epsilons", plan, gradients_of(sweep), ours),
        row_of(
            "random CLIP B/32, torchattacks at 1 epsilon", plan, STEPS["linf"] * len(pixels), theirs
        ),
    ]


def gradients_alone(plan: Plan) -> Row:
    """The model's share of a sweep: no loading, no steps, and no verdicts in float32."""
    runner = plan.runner()
    pixels, classes = runner.batch(next(runner.batches(range(len(plan.items)))))

    def take_gradients() -> float:
        gradients = (runner.gradient(runner.goal(classes), pixels)[1] for _ in range(REPEATS))
        return float(sum(gradient[0, 0, 0, 0] for gradient in gradients))

    _, seconds = timed(take_gradients)
    return row_of("random CLIP B/32, our gradients alone", plan, REPEATS * len(pixels), seconds)


def print_profile(plan: Plan) -> None:
    on_cpu = plan.model.device.type == "cpu"
    with profile() as profiled:
        finish(attack_set(replace(plan, items=plan.items[:1]) if on_cpu else plan))
    order = "self_cpu_time_total" if on_cpu else "self_device_time_total"
    print(profiled.key_averages().table(sort_by=order, row_limit=15, max_name_column_width=40))


def main(device: str = "cuda") -> None:
    target = pick_device(device)
    on_cpu = target.type == "cpu"
    compared = [
        beside_the_cpu(name, device, to_a_doubling, count=100 if on_cpu else 200)
        for name in ("cifar10-vit", "cifar10-vit-robust")
        for to_a_doubling in (1, FINE)
    ]
    clip = random_clip(device, 4 if on_cpu else 1000)
    rows = [row for row, _ in compared] + beside_torchattacks(clip)
    rows.append(gradients_alone(clip))
    print_profile(clip)
    if on_cpu:
        print(as_table(HEADER, rows, f"Not a GPU: {hardware(target)}."))
    else:
        write_table("benchmarks.md", "gpu", HEADER, rows, f"{hardware(target)}.")
    worst = max(gap for _, gap in compared)
    if round(worst, 1) > TOLERANCE:
        raise SystemExit(f"A curve lies {worst:.1f} points from the CPU's.")


if __name__ == "__main__":
    typer.run(main)
