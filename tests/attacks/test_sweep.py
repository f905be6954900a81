from contextlib import nullcontext

import foolbox
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import vitdemo
from tests import tiny
from tests.attacks.reading import HostReads
from tests.tiny import photos
from vitdemo.attacks import baselines
from vitdemo.attacks.epsilons import EPSILONS, FINE, stops
from vitdemo.attacks.goals import Misclassify, Reach
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.pgd import LInfinityBall, cosine_steps, gradient_of, pgd
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.runner import KEPT_COPIES, LabelledImages, Runner, batch_that_fits
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.sweep import search
from vitdemo.attacks.sweep.group import Group
from vitdemo.attacks.sweep.stages import sweep
from vitdemo.attacks.sweep.state import State
from vitdemo.attacks.threats import Patch
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.evaluation.robustness import robustness_curve
from vitdemo.progress import finish


def runner_of(model, pixels, classes=None):
    classes = model(pixels.to(model.device)).argmax(1) if classes is None else classes
    sizes = [pixels.shape[2:]] * len(pixels)
    images = LabelledImages(pixels.__getitem__, classes.tolist(), sizes, range(len(pixels)))
    return Runner(model, images)


def attacked(runner, attack="pgd", **settings):
    run = sweep if attack == "pgd" else baselines.fgsm
    outcomes = {}
    for update in run(runner, range(len(runner.images)), AttackSettings(attack, **settings)):
        outcomes |= update.outcomes
    return [outcomes[row] for row in sorted(outcomes)]


def breaks(outcomes):
    return [outcome.breaks_at for outcome in outcomes]


def loss_of(model, goal):
    return lambda pixels: goal.loss(model(pixels))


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
def test_a_perturbation_that_is_fitted_to_8_bits_stays_within_its_radius(seed, name, radius):
    norm, clean = NORMS[name], photos(2, seed)
    ball = norm.ball(radius)
    noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(seed))
    fitted = norm.to_8_bits(ball.project(clean + noise, clean), clean, radius)
    torch.testing.assert_close(255 * fitted, (255 * fitted).round())
    assert (ball.size(fitted - clean) <= radius + 1e-6).all()
    assert (ball.size(fitted - clean) >= radius - 3 / 255).all()


@given(
    st.floats(0, 1),
    st.floats(0.05, 2),
    st.sampled_from(EPSILONS[1:]),
    st.sampled_from([Misclassify, Reach]),
)
def test_for_any_mean_and_std_the_distance_reaches_epsilon_and_never_passes(
    mean, std, epsilon, kind
):
    model, clean = tiny.Linear(mean=mean, std=std), photos(2).round(decimals=0) * 0.5
    goal = kind(torch.tensor([0, 1]))
    for pixels in pgd(loss_of(model, goal), clean, LInfinityBall(epsilon / 255), cosine_steps(6)):
        distance = 255 * (pixels - clean).abs().max()
        assert distance <= epsilon + 1e-4
        assert 0 <= pixels.min() <= pixels.max() <= 1
    assert distance == pytest.approx(epsilon, abs=1e-4)
    assert (goal.margin(model(pixels)) < goal.margin(model(clean))).all()


def test_a_patch_saturates_inside_its_mask_and_changes_nothing_outside():
    model, clean = tiny.Linear(), photos(2)
    mask = torch.zeros(8, 8, dtype=torch.bool)
    mask[2:4, 4:8] = True
    loss = loss_of(model, Misclassify(torch.tensor([0, 0])))
    adversarial = finish(pgd(loss, clean, Patch(mask), [0.5, 0.5]))
    assert torch.equal(adversarial, torch.where(mask, (model.w < 0).float(), clean))
    assert Patch.size(adversarial - clean).tolist() == [8 / 64] * 2


@pytest.mark.parametrize(
    "settings", [{}, {"steps": 1}, {"restarts": 2, "stops_early": False, "steps": 4}]
)
def test_the_curve_never_rises_and_stays_within_epsilon(settings):
    outcomes = attacked(runner_of(tiny.vit(), photos(size=16)), **settings)
    accuracies = [point.accuracy for point in robustness_curve(outcomes, EPSILONS)]
    assert accuracies == sorted(accuracies, reverse=True)
    assert accuracies[0] == 1 > accuracies[-1]
    assert max(outcome.budget_used for outcome in outcomes) == pytest.approx(1, abs=1e-3)


def test_at_one_epsilon_the_sweep_takes_exactly_the_steps_of_pgd(monkeypatch):
    monkeypatch.setattr(search, "SHARPNESS", 1.0)
    model, clean, visited = tiny.vit(), photos(3, size=32), []
    model.network.head.bias[0] += 100  # so that no image breaks, and all take every step
    runner = runner_of(model, clean)

    def watched(batch):
        visited.extend([batch.detach()] * batch.requires_grad)
        return model(batch)

    runner.fast = watched
    attacked(runner, epsilons=(0, 4), steps=6, stops_early=False)
    step_sizes = search.Schedule(6, 1.0).step_size(torch.arange(6)).tolist()
    loss = loss_of(model, Misclassify(torch.zeros(3, dtype=torch.long)))
    plain = pgd(loss, clean, LInfinityBall(4 / 255), step_sizes, momentum=0.5)
    torch.testing.assert_close(visited[:7], [clean, *plain], atol=1e-6, rtol=0)


def test_the_loop_takes_foolboxs_steps():
    model, clean = tiny.vit(), photos(4, size=32)
    classes = model(clean).argmax(1)
    theirs = foolbox.attacks.LinfPGD(steps=5, rel_stepsize=0.25, random_start=False).run(
        foolbox.PyTorchModel(model, bounds=(0, 1), device="cpu"), clean, classes, epsilon=0.01
    )
    ours = finish(pgd(loss_of(model, Misclassify(classes)), clean, LInfinityBall(0.01), [0.25] * 5))
    assert ((ours - theirs).abs() > 1e-5).float().mean() < 0.001  # signs of gradients near 0


def test_restarts_can_only_lower_the_curve_and_are_seeded():
    runner = runner_of(tiny.vit(), photos(size=16))
    once, again = attacked(runner, steps=2), attacked(runner, steps=2, restarts=3)
    assert all((b or 99) <= (a or 99) for a, b in zip(breaks(once), breaks(again), strict=True))
    assert sum(o.gradients for o in again) > sum(o.gradients for o in once)
    assert again == attacked(runner, steps=2, restarts=3)


def test_a_success_counts_only_if_float32_confirms_it():
    model, pixels = tiny.Linear(bias=500), photos()
    runner = runner_of(model, pixels)
    runner.fast = lambda batch: model(batch) - torch.tensor([1e4, 0])
    assert breaks(attacked(runner)) == [None] * 12


def test_an_image_whose_success_was_refuted_is_still_broken_where_it_should_be():
    model, pixels = tiny.Linear(), photos(30)
    pixels = pixels[model(pixels).argmax(1) == 0]
    runner = runner_of(model, pixels)
    runner.fast = lambda batch: model(batch) - torch.tensor([3.0, 0])  # it succeeds too soon
    assert breaks(attacked(runner)) == closed_form(model, pixels)


def test_confirmations_are_gathered_into_full_batches():
    model, sizes = tiny.Linear(), []
    runner = runner_of(model, photos(40))

    def exact(batch):
        sizes.append(len(batch))
        return model(batch)

    runner.exact = exact
    attacked(runner, epsilons=stops("linf", FINE))
    assert len(sizes) <= 4  # the clean images, the successes, the near misses, and one probe
    assert sizes[1] >= 35


@pytest.mark.parametrize("attack", ["pgd", "fgsm"])
@pytest.mark.parametrize("where", ["gradient", "state"])
def test_running_out_of_memory_halves_the_work_and_loses_nothing(attack, where, monkeypatch):
    model, pixels = tiny.Linear(), photos(30)
    runner, start = runner_of(model, pixels), State.start

    def cramped(batch):
        if len(batch) > 5:
            raise torch.OutOfMemoryError
        return model(batch)

    def cramped_state(clean, *rest):
        cramped(clean)
        return start(clean, *rest)

    if where == "gradient":
        runner.fast = cramped
    else:
        monkeypatch.setattr(State, "start", cramped_state)
    runner.batch_size, runner.group_size = 12, 24
    monkeypatch.setattr(Plan, "runner", lambda _: runner)
    plan = Plan(model, AttackSettings(attack), True, (None,) * 30, ())
    assert breaks(finish(attack_set(plan)).outcomes) == closed_form(model, pixels)


def test_the_memory_budget_counts_the_attacks_own_state():
    state = State.start(photos(1), torch.zeros(1).long(), 11)
    assert sum(tensor.ndim == 4 for tensor in vars(state).values()) == KEPT_COPIES
    free, pixels = 8 * 10**9, 3 * 224 * 224
    batch = batch_that_fits(free, gradient_bytes=5e6, pixels=pixels)
    assert 100 < batch < 0.6 * free / (5e6 + 4 * KEPT_COPIES * 4 * pixels)


def test_no_two_fields_of_the_state_share_a_tensor():
    tensors = vars(State.start(photos(2), torch.zeros(2).long(), 11)).values()
    assert len({tensor.data_ptr() for tensor in tensors}) == len(tensors)


def gradient_batches(runner, model):
    sizes = []

    def counting(batch):
        sizes.extend([len(batch)] * batch.requires_grad)
        return model(batch)

    runner.fast = counting
    return sizes


def test_the_batch_stays_full_while_images_wait():
    model = tiny.vit()
    runner = runner_of(model, photos(size=16))
    runner.batch_size, sizes = 4, gradient_batches(runner, model)
    outcomes = attacked(runner)
    searching = sizes[:-2]  # the last are the probe's
    assert searching == sorted(searching, reverse=True)
    assert sum(sizes) == sum(outcome.gradients for outcome in outcomes)


def test_padding_a_batch_as_on_a_gpu_changes_no_outcome():
    model = tiny.Linear()
    runner = runner_of(model, photos(16))
    unpadded = attacked(runner)
    runner.step_batch_size = lambda _: 16
    assert attacked(runner) == unpadded


def test_the_real_step_reads_no_value():
    group = Group(runner_of(tiny.vit(), photos(4, size=16)), range(4), AttackSettings())
    state = group.state
    with HostReads() as reads:
        for _ in range(3):
            state = search.step(group, state, search.Schedule(10, 1.0))
    assert (reads.count, state.gradients.tolist()) == (0, [3] * 4)


def test_the_real_sweep_reads_values_at_most_three_times_for_a_batch_of_gradients():
    model = vitdemo.load("cifar10-vit", device="cpu")
    plan = plan_attack(model, open_set(BUNDLED), AttackSettings())
    with HostReads() as reads:
        finish(attack_set(plan))
    assert 1 <= reads.count / reads.gradient_batches <= 3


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
        gradient = gradient_of(loss_of(model, Misclassify(classes)), pixels)
    assert (gradient.shape, devices) == (pixels.shape, {"meta"})


@pytest.mark.parametrize("name", ["cifar10-vit", "cifar10-vit-robust"])
def test_never_weaker_than_foolbox_which_takes_our_model_as_it_is(name):
    model, examples = vitdemo.load(name, device="cpu"), open_set(BUNDLED).sample(10).examples
    pixels = torch.cat([model.view(vitdemo.open_image(example.path)) for example in examples])
    classes = torch.tensor([model.labels.index(example.label) for example in examples])
    torch.manual_seed(0)
    wrapped = foolbox.PyTorchModel(model, bounds=(0, 1), device="cpu")
    reference = foolbox.attacks.LinfPGD(steps=10, rel_stepsize=0.25)
    *_, fooled = reference(wrapped, pixels, classes, epsilons=[e / 255 for e in EPSILONS[6:10]])
    outcomes = attacked(runner_of(model, pixels, classes))
    ours = [round(10 * point.accuracy) for point in robustness_curve(outcomes, EPSILONS)[6:10]]
    assert all(o <= theirs for o, theirs in zip(ours, (~fooled).sum(1).tolist(), strict=True))
    assert sum(outcome.gradients for outcome in outcomes) <= 12 * 10
