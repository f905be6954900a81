"""Image gradients a second through the sweep, for a CLIP ViT-B/32, beside plain gradients.

    python -m benchmarks.gpu

The weights are random and the labels are the model's own predictions, so this measures speed
alone and needs no download. The target is 5,000 a second on an H100.
"""

import time

import torch
import torch.nn.functional as F
import typer
from transformers import CLIPConfig, CLIPModel

from demos.publish import hardware, write_table
from vitdemo.attacks.pgd import margin_gradient
from vitdemo.attacks.runner import LabelledImages, Runner
from vitdemo.attacks.settings import EPSILONS, AttackSettings
from vitdemo.attacks.sweep import sweep
from vitdemo.models.adapters.transformers_zero_shot import Clip
from vitdemo.models.hardware import pick_device
from vitdemo.models.preprocess import Preprocess


def main(images: int = 1000, device: str = "cuda") -> None:
    target = pick_device(device)
    torch.manual_seed(0)
    network = CLIPModel(CLIPConfig())  # its defaults are ViT-B/32's
    model = Clip("random CLIP", network, None, Preprocess((224, 224), (224, 224)))
    model.labels, model.embeddings = tuple("0123456789"), F.normalize(torch.randn(10, 512), dim=1)
    model.to(target).eval().requires_grad_(False)
    pixels = torch.rand(images, 3, 224, 224, device=target)
    classes = torch.cat([model(batch).argmax(1) for batch in pixels.split(100)])
    runner = Runner(model, LabelledImages(pixels.__getitem__, classes.tolist(), range(images)))

    def plain() -> int:
        for batch in zip(pixels.split(100), classes.split(100), strict=True):
            margin_gradient(model, *batch)[1].sum().item()
        return images

    def swept() -> int:
        clean = [o for changed in runner.clean_pass(len(EPSILONS)) for o in changed.values()]
        return sum(map(len, sweep(runner, clean, AttackSettings())))

    rows = []
    for name, run in {"plain float32 gradients": plain, "the sweep": swept}.items():
        run()  # the first run pays for choosing kernels
        started = time.perf_counter()
        gradients, seconds = run(), time.perf_counter() - started
        rows.append((name, f"{gradients:,}", f"{seconds:.2f}", f"{gradients / seconds:,.0f}"))
    note = f"CLIP ViT-B/32 with random weights, {images:,} images at 224 px. {hardware(target)}."
    write_table("benchmarks.md", "gpu", ("", "gradients", "seconds", "a second"), rows, note)


if __name__ == "__main__":
    typer.run(main)
