"""`--thorough` beside AutoAttack, on a robust model and on two whose gradients mislead.

    make peers
    python -m benchmarks.attack_thorough

A pass is one image through the model, and a gradient counts as two. AutoAttack's verdicts take half
an hour, so they are kept in the cache folder, under the model's fingerprint.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import typer
from pyautoattack import AutoAttack
from torch import Tensor

import vitdemo
from demos.publish import write_table
from tests import misleading
from vitdemo.api.cache import key_of
from vitdemo.attacks.norms import NORMS
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED_200
from vitdemo.models.base import ImageModel
from vitdemo.notices import About
from vitdemo.storage import cache_folder, write_bytes


@dataclass(frozen=True)
class Case:
    title: str
    model: ImageModel
    pixels: Tensor
    classes: Tensor
    norm: str
    epsilon: float
    chunk: int  # images in one run of AutoAttack


def robust_cases(name: str, count: int) -> Iterator[Case]:
    model = vitdemo.load(name, device="cpu")
    model.allows_bfloat16 = False  # so that every pass goes through the module that counts them
    model.source = None  # and none is saved by the cache
    examples = open_set(BUNDLED_200).examples[:count]
    pixels = torch.cat([model.view(example.open()) for example in examples])
    classes = torch.tensor([model.labels.index(example.label) for example in examples])
    for norm, epsilon in (("linf", 8), ("l2", 0.5)):
        yield Case(f"`{name}`", model, pixels, classes, norm, epsilon, 25)


def misleading_cases(count: int, split: str = "test") -> Iterator[Case]:
    pixels, classes = (tensor[:count] for tensor in misleading.digits(split))
    for title, model, budgets in (
        ("trained with single steps", misleading.single_step(), {"linf": 76.5, "l2": 1.5}),
        ("rounds its input", misleading.rounding(), {"linf": 38.25, "l2": 1.0}),
    ):
        for norm, epsilon in budgets.items():
            yield Case(title, model, pixels, classes, norm, epsilon, 200)


@contextmanager
def counting(model: ImageModel) -> Iterator[Callable[[], int]]:
    passes = 0

    def count(batch: Tensor) -> None:
        nonlocal passes
        passes += len(batch)

    def on_forward(_: object, __: object, logits: Tensor) -> None:
        count(logits)
        if logits.requires_grad:
            logits.register_hook(count)

    with model.register_forward_hook(on_forward):  # the attack's copies of the model keep it
        yield lambda: passes


def autoattack(case: Case) -> tuple[list[bool], int]:
    """Which images stand, and the passes spent."""
    radius = NORMS[case.norm].radius(case.epsilon)
    standing, passes = [], 0
    for pixels, classes in zip(
        *(t.split(case.chunk) for t in (case.pixels, case.classes)), strict=True
    ):
        key = key_of((case.model.fingerprint(), pixels.tolist(), case.norm, radius))
        file = cache_folder() / "autoattack" / f"{key}.json"
        if not file.exists():
            norm = case.norm.capitalize()
            peer = AutoAttack(case.model, eps=radius, norm=norm, seed=0)
            with counting(case.model) as spent:
                _, said = peer.run_standard_evaluation(pixels, classes, batch_size=case.chunk)
            write_bytes(file, json.dumps([(said == classes).tolist(), spent()]).encode())
        stood, cost = json.loads(file.read_bytes())
        standing, passes = standing + stood, passes + cost
    return standing, passes


def ours(case: Case, *, thorough: bool) -> tuple[int, int, bool]:
    """The images that stand, the passes spent, and whether it found masked gradients."""
    data = (case.pixels, case.classes)
    with counting(case.model) as spent:
        found = vitdemo.attack(case.model, data, case.epsilon, norm=case.norm, thorough=thorough)
    warned = any(warning.kind is About.MASKED_GRADIENTS for warning in found.warnings)
    return round(found.curve[-1].accuracy * found.count), spent(), warned


def main(robust: int = 100, digits: int = 400, model: str = "cifar10-vit-robust") -> None:
    rows = []
    for case in (*misleading_cases(digits), *robust_cases(model, robust)):
        count, (stood, passes) = len(case.pixels), autoattack(case)
        runs = (ours(case, thorough=False), ours(case, thorough=True), (sum(stood), passes, False))
        cells = (f"{n / count:.1%}{'*' * warned} ({cost / count:,.0f})" for n, cost, warned in runs)
        budget = f"{NORMS[case.norm].title} {NORMS[case.norm].text(case.epsilon)}"
        rows.append((case.title, budget, count, *cells, f"1/{passes / runs[1][1]:.1f}"))
    header = ("model", "budget", "images", "default", "`--thorough`", "AutoAttack", "cost")
    note = "Accuracy left, and passes an image. A star marks an attack that raised its effort."
    write_table("benchmarks.md", "attack thorough", header, rows, note)


if __name__ == "__main__":
    typer.run(main)
