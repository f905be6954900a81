"""What `make gpu-check` asks of a device. It needs no download, no timm and no Gradio."""

import os

import pytest
import torch

import vitdemo
from tests.attacks.reading import HostReads
from vitdemo.attacks.epsilons import FINE, stops
from vitdemo.attacks.plan import plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.sweep.group import Group
from vitdemo.attacks.sweep.search import Schedule, step
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.models.hardware import exact_forward
from vitdemo.progress import finish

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


def test_the_fine_epsilons_take_few_gradients_and_few_reads():
    plan = plan_on(DEVICE, epsilons=stops("linf", FINE))
    with HostReads() as reads:
        sweep = finish(attack_set(plan))
    assert sum(outcome.gradients for outcome in sweep.outcomes) <= 16 * 20
    assert reads.count <= 3 * reads.gradient_batches


@pytest.mark.parametrize("defence", ["jpeg", "bits", "blur", "noise"])
def test_every_defence_is_broken_there(defence):
    found = vitdemo.attack("cifar10-vit", BUNDLED, 32, defence=defence, device=DEVICE, limit=4)
    assert found.curve[-1].accuracy < 0.1


def test_the_real_step_never_waits_for_the_host():
    plan = plan_on(DEVICE)
    group = Group(plan.runner(), range(20), plan.settings)
    state, is_cuda = group.state, DEVICE.startswith("cuda")
    if is_cuda:
        torch.cuda.set_sync_debug_mode("error")
    try:
        with HostReads() as reads:
            for _ in range(3):
                state = step(group, state, Schedule(10, 1.0))
    finally:
        if is_cuda:
            torch.cuda.set_sync_debug_mode("default")
    assert (reads.count, reads.gradient_batches) == (0, 3)
    assert {tensor.device for tensor in vars(state).values()} == {plan.model.device}
    assert group.runner.batch_size >= (256 if is_cuda else 8)
