from contextlib import nullcontext
from dataclasses import fields

import foolbox
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import vitdemo
from tests import tiny
from tests.tiny import photos
from vitdemo.attacks import baselines
from vitdemo.attacks.checks import run_checks
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.pgd import margin, margin_gradient, pgd
from vitdemo.attacks.runner import LabelledImages, Runner
from vitdemo.attacks.search import SearchState, advance, judge
from vitdemo.attacks.settings import EPSILONS, FINE, AttackSettings, stops
from vitdemo.attacks.sweep import sweep
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.evaluation.robustness import robustness_curve


def runner_of(model, pixels, classes=None):
    classes = model(pixels.to(model.device)).argmax(1) if classes is None else classes
    return Runner(model, LabelledImages(pixels.__getitem__, classes.tolist(), range(len(pixels))))


def attacked(runner, attack="pgd", **settings):
    outcomes, settings = {}, AttackSettings(attack, **settings)
    for changed in runner.clean_pass(len(settings.epsilons)):
        outcomes |= changed
    clean = [outcomes[row] for row in sorted(outcomes)]
    run = sweep if attack == "pgd" else baselines.fgsm
    for changed in run(runner, clean, settings):
        outcomes |= changed
    return [outcomes[row] for row in sorted(outcomes)]


def breaks(outcomes):
    return [outcome.breaks_at for outcome in outcomes]


def failed_checks(outcomes):
    return " ".join(
        check.text for check in run_checks(outcomes, AttackSettings()) if not check.passed
    )


def closed_form(model, pixels, epsilons=EPSILONS, norm="linf"):
    """A linear model breaks once epsilon times the gradient's dual norm passes the margin."""
    slope = model.scale * (model.w / model.std).norm(p={"linf": 1, "l2": 2}[norm])
    needed = model(pixels)[:, 0].abs() / slope / NORMS[norm].unit
    return [next((r for r, epsilon in enumerate(epsilons) if epsilon > n), None) for n in needed]


@given(
    st.integers(0, 999),
    st.sampled_from([1e-3, 1.0, 1e3]),
    st.sampled_from(["pgd", "fgsm"]),
    st.sampled_from(list(NORMS)),
    st.sampled_from([1, FINE]),
)
def test_a_linear_model_breaks_exactly_where_the_closed_form_says(seed, scale, attack, norm, fine):
    model, pixels, epsilons = tiny.Linear(scale=scale), photos(seed=seed), stops(norm, fine)
    pixels = 0.5 + (pixels - 0.5) / 2  # an L2 change is uneven, and needs more room
    outcomes = attacked(runner_of(model, pixels), attack, norm=norm, epsilons=epsilons)
    assert breaks(outcomes) == closed_form(model, pixels, epsilons, norm)


@given(st.integers(0, 999), st.sampled_from(list(NORMS)), st.floats(0.001, 0.5))
def test_a_change_that_is_fitted_to_whole_levels_stays_within_its_radius(seed, name, radius):
    norm, clean = NORMS[name], photos(2, seed)
    change = torch.randn(clean.shape, generator=torch.Generator().manual_seed(seed))
    fitted = norm.to_levels(norm.project(clean + change, clean, radius), clean, radius)
    torch.testing.assert_close(255 * fitted, (255 * fitted).round())
    assert (norm.size(fitted - clean) <= radius + 1e-6).all()
    assert (norm.size(fitted - clean) >= radius - 3 / 255).all()


def test_the_coarse_stops_settle_before_the_others():
    runner, epsilons = runner_of(tiny.vit(), photos(size=16)), stops("linf", FINE)
    settings, seen = AttackSettings(epsilons=epsilons), []
    outcomes = next(runner.clean_pass(len(epsilons)))
    for changed in sweep(runner, list(outcomes.values()), settings):
        outcomes |= changed
        curve = robustness_curve(list(outcomes.values()), epsilons)
        seen.append(
            [any(curve[i].unsettled for i in part) for part in (settings.coarse, range(74))]
        )
    assert [epsilons[index] for index in settings.coarse] == list(EPSILONS[1:])
    assert [False, True] in seen
    assert seen[-1] == [False, False]


@given(st.floats(0, 1), st.floats(0.05, 2), st.sampled_from(EPSILONS[1:]), st.booleans())
def test_for_any_mean_and_std_the_distance_reaches_epsilon_and_never_passes(
    mean, std, epsilon, aimed
):
    model, clean = tiny.Linear(mean=mean, std=std), photos(2).round(decimals=0) * 0.5
    classes = torch.tensor([0, 1])
    for pixels in pgd(model, clean, classes, radius=epsilon / 255, steps=6, targeted=aimed):
        distance = 255 * (pixels - clean).abs().max()
        assert distance <= epsilon + 1e-4
        assert 0 <= pixels.min() <= pixels.max() <= 1
    assert distance == pytest.approx(epsilon, abs=1e-4)
    assert ((margin(model(pixels), classes) > margin(model(clean), classes)) == aimed).all()


@pytest.mark.parametrize(
    "settings", [{}, {"steps": 1}, {"restarts": 2, "stops_early": False, "steps": 4}]
)
def test_the_curve_settles_never_rises_and_stays_within_epsilon(settings):
    outcomes = attacked(runner_of(tiny.vit(), photos(size=16)), **settings)
    curve = robustness_curve(outcomes, EPSILONS)
    accuracies = [point.accuracy for point in curve]
    assert accuracies == sorted(accuracies, reverse=True)
    assert accuracies[0] == 1 > accuracies[-1]
    assert not any(point.unsettled for point in curve)
    assert max(outcome.budget_used for outcome in outcomes) == pytest.approx(1, abs=1e-3)


def test_at_one_epsilon_the_sweep_takes_exactly_the_steps_of_pgd():
    model, clean, visited = tiny.vit(), photos(3, size=32), []
    model.network.head.bias[0] += 100  # so that no image breaks, and all take every step
    runner = runner_of(model, clean)

    def watched(batch):
        visited.extend([batch.detach()] * batch.requires_grad)
        return model(batch)

    runner.fast, settings = watched, AttackSettings(epsilons=(0, 4), steps=6, stops_early=False)
    list(sweep(runner, [Outcome(0, (0, None))] * 3, settings))
    plain = pgd(model, clean, torch.zeros(3, dtype=torch.long), radius=4 / 255, steps=6)
    torch.testing.assert_close(visited[:7], [clean, *plain], atol=1e-6, rtol=0)


def test_the_plain_form_takes_foolboxs_steps():
    model, clean = tiny.vit(), photos(4, size=32)
    classes = model(clean).argmax(1)
    theirs = foolbox.attacks.LinfPGD(steps=5, rel_stepsize=0.25, random_start=False).run(
        foolbox.PyTorchModel(model, bounds=(0, 1), device="cpu"), clean, classes, epsilon=0.01
    )
    plain = {"steps": 5, "step_size": 0.25, "decay": 1, "momentum": 0}
    *_, ours = pgd(model, clean, classes, radius=0.01, **plain)
    assert ((ours - theirs).abs() > 1e-5).float().mean() < 0.001  # signs of gradients near 0


def test_restarts_can_only_lower_the_curve_and_are_seeded():
    runner = runner_of(tiny.vit(), photos(size=16))
    once, again = attacked(runner, steps=2), attacked(runner, steps=2, restarts=3)
    assert all((b or 99) <= (a or 99) for a, b in zip(breaks(once), breaks(again), strict=True))
    assert sum(o.gradients for o in again) > sum(o.gradients for o in once)
    assert again == attacked(runner, steps=2, restarts=3)


def test_a_model_that_rounds_its_input_raises_warnings():
    outcomes = attacked(runner_of(tiny.Linear(rounds=True), photos(60)))
    assert "100% of the gradients are dead" in failed_checks(outcomes)
    assert "leaves 60 of 60 standing" in failed_checks(outcomes)
    assert "The gradients are masked" in failed_checks(outcomes)


def test_a_success_counts_only_if_float32_confirms_it():
    model, pixels = tiny.Linear(bias=500), photos()
    runner = runner_of(model, pixels)
    runner.fast = lambda batch: model(batch) - torch.tensor([1e4, 0])
    assert breaks(attacked(runner)) == [None] * 12


@pytest.mark.parametrize("attack", ["pgd", "fgsm"])
@pytest.mark.parametrize("fails_from", [0, 2])
def test_running_out_of_memory_halves_the_batch_and_loses_nothing(attack, fails_from):
    model, pixels, calls = tiny.Linear(), photos(30), []
    runner = runner_of(model, pixels)

    def cramped(batch):
        calls.append(len(batch))
        if batch.requires_grad and len(batch) > 5 and len(calls) > fails_from:
            raise torch.OutOfMemoryError
        return model(batch)

    runner.fast, runner.batch_size = cramped, 12
    assert breaks(attacked(runner, attack)) == closed_form(model, pixels)
    assert runner.batch_size <= 6


def test_the_batch_stays_full_while_images_wait():
    model, sizes = tiny.vit(), []
    runner = runner_of(model, photos(size=16))

    def counting(batch):
        sizes.extend([len(batch)] * batch.requires_grad)
        return model(batch)

    runner.fast, runner.batch_size = counting, 4
    outcomes = attacked(runner)
    searching = sizes[:-1]  # the last is the probe's
    assert searching == sorted(searching, reverse=True)
    assert sum(sizes) == sum(outcome.gradients for outcome in outcomes)


def one_step(forward_and_back, pixels, classes):
    radii, settings = torch.arange(11, device=pixels.device) / 255, AttackSettings()
    allowed = torch.arange(1, 11, device=pixels.device)
    state = advance(SearchState.start(classes, pixels, 11), radii, allowed, settings)
    logits, gradient = forward_and_back(state.attacked)
    margins = margin(logits, classes)
    return judge(state, margins, gradient, margins < 0, radii, settings)


def test_a_step_stays_on_the_device_and_reads_no_value():
    """Fake tensors have a device but no data: mixing devices, or copying to the host, raises."""
    with FakeTensorMode(allow_non_fake_inputs=False):
        classes = torch.zeros(4, dtype=torch.long, device="meta")
        pixels = torch.zeros(4, 3, 16, 16, device="meta")
        moved = one_step(lambda batch: (batch.new_zeros(4, 3), batch), pixels, classes)
    assert {getattr(moved, field.name).device.type for field in fields(moved)} == {"meta"}


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_the_gradient_of_a_zero_shot_model_stays_on_its_device(saved, kind, monkeypatch):
    """Autograd needs a real CUDA runtime, so this half of the step runs on the meta device.

    That device lets a tensor on the CPU join in, so every operation's tensors are looked at.
    """
    devices = set()

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            tensors = (t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor))
            devices.update(t.device.type for t in tensors if t.ndim)
            return func(*args, **(kwargs or {}))

    model = vitdemo.load(saved(kind), device="cpu", labels=tiny.LABELS).to("meta")
    pixels, classes = torch.zeros(4, 3, 16, 16).to("meta"), torch.zeros(4).long().to("meta")
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    with Watching():
        logits, gradient = margin_gradient(model, pixels, classes, soft=True)
    assert (logits.shape, gradient.shape, devices) == ((4, 3), pixels.shape, {"meta"})


@pytest.mark.parametrize("name", ["cifar10-vit", "cifar10-vit-robust"])
def test_never_weaker_than_foolbox_which_takes_our_model_as_it_is(name):
    model, examples = vitdemo.load(name, device="cpu"), open_set(BUNDLED).examples
    pixels = torch.cat([model.view(vitdemo.open_image(example.path)) for example in examples])
    classes = torch.tensor([model.labels.index(example.label) for example in examples])
    torch.manual_seed(0)
    wrapped = foolbox.PyTorchModel(model, bounds=(0, 1), device="cpu")
    reference = foolbox.attacks.LinfPGD(steps=10, rel_stepsize=0.25)
    *_, fooled = reference(wrapped, pixels, classes, epsilons=[e / 255 for e in EPSILONS[5:]])
    outcomes = attacked(runner_of(model, pixels, classes))
    ours = [point.right for point in robustness_curve(outcomes, EPSILONS)[5:]]
    assert all(o <= theirs for o, theirs in zip(ours, (~fooled).sum(1).tolist(), strict=True))
    assert sum(outcome.gradients for outcome in outcomes) <= 12 * 20
