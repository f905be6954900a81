"""What `make gpu-check` asks of a device. It needs no download, no timm and no Gradio."""

import os

import pytest
import torch

import vitdemo
from vitdemo.attacks.pgd import margin, margin_gradient
from vitdemo.attacks.plan import attack_set, plan_attack
from vitdemo.attacks.search import SearchState, advance, judge
from vitdemo.attacks.settings import FINE, AttackSettings, stops
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.models.hardware import exact_forward

DEVICE = os.environ.get("VITDEMO_CHECKED_DEVICE", "cuda" if torch.cuda.is_available() else "")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not DEVICE, reason="there is no CUDA device")]


def plan_on(device, **settings):
    model = vitdemo.load("cifar10-vit", device=device)
    return plan_attack(model, open_set(BUNDLED), AttackSettings(**settings))


def test_a_verdict_is_the_cpus_even_where_the_process_allows_tf32():
    on_cpu, on_device = plan_on("cpu"), plan_on(DEVICE)
    pixels = torch.stack(list(map(on_cpu.pixels, on_cpu.items)))
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    try:
        logits = exact_forward(on_device.model)(pixels.to(DEVICE)).cpu()
    finally:
        torch.backends.cuda.matmul.fp32_precision = "none"
    torch.testing.assert_close(logits, on_cpu.model(pixels), atol=2e-4, rtol=0)


@pytest.mark.parametrize("attack", ["pgd", "fgsm"])
@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_every_success_on_the_device_is_one_on_the_cpu(attack, norm, tmp_path):
    epsilon, file = stops(norm)[-3], tmp_path / "set.pt"
    choices = {"attack": attack, "norm": norm, "save": file, "save_at": epsilon}
    found = vitdemo.attack("cifar10-vit", BUNDLED, epsilon, device=DEVICE, **choices)
    saved = torch.load(file)
    right = plan_on("cpu").model(saved["pixels"]).argmax(1) == saved["labels"]
    assert right.sum() == round(20 * found.curve[-1].accuracy) < 10


def test_the_thorough_attack_runs_there_and_only_lowers_the_curve():
    options = {"epsilons": (0, 0.5), "device": DEVICE, "limit": 6}
    usual, thorough = (vitdemo.attack("cifar10-vit", thorough=t, **options) for t in (False, True))
    assert thorough.curve[1].accuracy <= usual.curve[1].accuracy
    assert thorough.gradient_evaluations > usual.gradient_evaluations


def test_the_fine_stops_all_settle():
    *_, sweep = attack_set(plan_on(DEVICE, epsilons=stops("linf", FINE)))
    assert all(None not in outcome.predictions for outcome in sweep.outcomes)
    assert sum(outcome.gradients for outcome in sweep.outcomes) < 12 * 20


@pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="only CUDA runs ahead of the host")
def test_the_batch_is_large_and_a_step_never_waits_for_the_host():
    ((_, runner),), settings = plan_on(DEVICE).runners(), AttackSettings()
    pixels, classes = runner.batch(range(20))
    radii, allowed = torch.arange(11, device=DEVICE) / 255, torch.arange(1, 11, device=DEVICE)
    torch.cuda.set_sync_debug_mode("error")
    try:
        state = advance(SearchState.start(classes, pixels, 11), radii, allowed, settings)
        logits, gradient = margin_gradient(runner.fast, state.attacked, classes, soft=True)
        margins = margin(logits, classes)
        state = judge(state, margins, gradient, margins < 0, radii, settings)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert state.attacked.is_cuda
    assert runner.batch_size >= 256
