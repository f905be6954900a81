"""Where gradients mislead, the default attack must still give the right curve, and say so."""

import pytest
import torch
from torch import nn

import vitdemo
from tests import misleading, tiny
from vitdemo.attacks.defences import jpeg
from vitdemo.attacks.outcome import Effort, Sign
from vitdemo.data.places import BUNDLED, BUNDLED_200
from vitdemo.notices import About

CIFAR = vitdemo.load("cifar10-vit", device="cpu")
EDGES = torch.linspace(0, 1, 32)


class Behind(nn.Module):
    def __init__(self, front, model=CIFAR):
        super().__init__()
        self.front, self.model = front, model

    def forward(self, pixels):
        return self.model(self.front(pixels))


def behind(front):
    return vitdemo.wrap(Behind(front), CIFAR.labels, size=32, device="cpu")


def rounding(pixels):
    return (pixels * 31).round() / 31


def kinds(result):
    return {warning.kind for warning in result.warnings} & {About.MASKED_GRADIENTS, About.DOUBT}


FRONTS = {
    "rounding": rounding,
    "rounding in place": lambda x: (x * 31).floor_() / 31,
    "a lookup table": lambda x: EDGES[torch.bucketize(x.detach(), EDGES[:-1])] + 0 * x,
    "a zeroed gradient": lambda x: x.detach() + 0 * x,
    "a reversed gradient": lambda x: 2 * x.detach() - x,
    "JPEG behind BPDA": lambda x: jpeg(x, 75),
}


@pytest.mark.parametrize("front", FRONTS)
def test_a_front_that_hides_the_gradient_does_not_pass_for_robustness(front):
    found = vitdemo.attack(behind(FRONTS[front]), BUNDLED, 16, limit=6)
    assert found.clean_accuracy > 0.6
    assert (found.curve[-1].accuracy, kinds(found)) == (0, {About.MASKED_GRADIENTS})
    assert found.sweep.effort is Effort.PATIENT


def test_transfer_escalates_too_and_names_the_model():
    found = vitdemo.transfer([behind(rounding), CIFAR], BUNDLED, 16, limit=6)
    assert found.accuracy[0][0][-1] == 0
    (warning,) = found.warnings
    assert warning.startswith(f"{found.models[0]}: This model's gradients mislead")


def test_the_audit_escalates_too():
    found = vitdemo.audit(behind(rounding), BUNDLED, limit=6).to_dict()
    assert found["robustness"]["curve"][-1]["accuracy"] == 0
    assert any("gradients mislead" in warning for warning in found["warnings"])
    assert "thorough" not in " ".join(found["notices"])


def test_a_model_that_rounds_in_its_own_forward_pass_breaks_at_the_closed_form():
    model, pixels = tiny.Linear(rounds=True), tiny.photos(30)
    data = (pixels, model(pixels).argmax(1))
    found, honest = (vitdemo.attack(each, data, [1, 2, 4, 8]) for each in (model, tiny.Linear()))
    assert (found.curve, found.sweep.signs[0]) == (honest.curve, Sign.DEAD)


def on_digits(model, norm, epsilon, count=100, **options):
    pixels, classes = misleading.digits("val")
    return vitdemo.attack(model, (pixels[:count], classes[:count]), epsilon, norm=norm, **options)


@pytest.mark.slow
def test_a_model_trained_with_single_steps_gets_the_thorough_attack_unasked(monkeypatch):
    found = on_digits(misleading.single_step(), "linf", 76.5, 40)
    assert found.sweep.effort is Effort.THOROUGH
    monkeypatch.setattr("vitdemo.attacks.sweep.stages.probe", lambda _: ())
    unchecked = on_digits(misleading.single_step(), "linf", 76.5, 40)
    assert found.curve[-1].accuracy < unchecked.curve[-1].accuracy - 0.05


def test_the_warning_names_only_the_signs_that_were_seen():
    (warning,) = on_digits(misleading.rounding(), "l2", 1.0, 40).warnings
    assert "its gradients are zero" in warning
    assert "restart" not in warning


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 25), ("l2", 0.8)])
def test_an_honest_model_is_left_in_peace(norm, epsilon, thorough):
    found = on_digits(misleading.honest(), norm, epsilon, thorough=thorough)
    assert 0.1 < found.curve[-1].accuracy < 0.9
    assert (found.sweep.effort, kinds(found)) == (Effort.PLAIN, set())


def test_the_robust_model_is_not_suspected():
    assert not vitdemo.attack("cifar10-vit-robust", BUNDLED).warnings


def test_a_model_trained_with_mixup_is_broken_beyond_its_plateau_with_no_alarm():
    """The first step gains little on it. To give up there left 5 of these images standing."""
    found = vitdemo.attack(CIFAR, BUNDLED_200, [0.25, 0.5, 1], norm="l2", limit=100)
    assert found.curve[-1].accuracy <= 0.02
    assert (found.sweep.effort, kinds(found)) == (Effort.PLAIN, set())


class Opaque(tiny.Linear):
    """No surrogate gets through it."""

    def forward(self, pixels):
        return super().forward(pixels.detach() + 0 * pixels)


def test_a_curve_that_stays_in_doubt_says_so_on_its_figure(tmp_path):
    pixels = tiny.photos(6)
    found = vitdemo.attack(Opaque(), (pixels, Opaque()(pixels).argmax(1)), [0.125, 8])
    assert (found.in_doubt, kinds(found)) == (True, {About.MASKED_GRADIENTS, About.DOUBT})
    assert found.curve[-1].accuracy < 1  # the random search needs no gradient
    assert "This curve is in doubt" in found.save(tmp_path / "curve.svg").read_text("utf-8")


def test_a_curve_in_doubt_fails_fail_under(vitdemo, monkeypatch):
    def blind(self, goal, pixels):
        return goal.margin(self.fast(pixels)), torch.zeros_like(pixels)

    flags = ("--model", "cifar10-vit", "--limit", 3, "--epsilons", 0.125, "--fail-under", 0.5)
    assert vitdemo("attack", *flags).code == 0
    monkeypatch.setattr("vitdemo.attacks.runner.Runner.gradient", blind)
    failed = vitdemo("attack", *flags, "--steps", 1)
    assert (failed.code, "is in doubt, so it does not pass" in failed.err) == (1, True)


@pytest.mark.slow
def test_closing_in_from_outside_breaks_what_random_starts_leave(monkeypatch):
    def accuracy():
        return on_digits(misleading.single_step(), "l2", 1.5, thorough=True).curve[-1].accuracy

    with_it = accuracy()
    monkeypatch.setattr("vitdemo.attacks.sweep.restarts.OUTSIDE_LENGTH", 0)
    assert with_it < accuracy()
