import json
import shutil
from dataclasses import replace

import pytest

from tests import tiny
from vitdemo import load
from vitdemo.api.cache import cached_attack
from vitdemo.api.models import ModelRef
from vitdemo.attacks.plan import attack_set, plan_attack
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.progress import finish

CIFAR = load("cifar10-vit", device="cpu")


@pytest.fixture
def plan():
    return plan_attack(CIFAR, open_set(BUNDLED).sample(4), AttackSettings())


def test_clean_accuracy_streams_first_and_a_settled_epsilon_never_changes(plan):
    sweeps = list(attack_set(plan))
    assert all(o.predictions[0] is not None and not o.gradients for o in sweeps[0].outcomes)
    assert sweeps[0].done < sweeps[-1].done == 1
    for sweep in sweeps:
        for early, final in zip(sweep.outcomes, sweeps[-1].outcomes, strict=True):
            for then, now in zip(early.predictions, final.predictions, strict=True):
                assert then is None or (then == early.target) == (now == early.target)


def test_a_sweep_takes_one_gradient_between_results_and_is_cached_only_once_it_ends(plan):
    gradients = []
    hook = CIFAR.network.register_forward_hook(
        lambda _, __, out: gradients.append(out.requires_grad)
    )
    try:
        work = cached_attack(plan)
        for taken in range(3):  # the clean pass, then two steps
            assert next(work).done < 1
            assert sum(gradients) == taken
        work.close()
    finally:
        hook.remove()
    assert [finish(cached_attack(plan)).cached for _ in range(2)] == [False, True]


def test_models_with_equal_weights_and_other_architectures_do_not_share_a_curve(saved, tmp_path):
    other = shutil.copytree(saved("timm"), tmp_path / "other")
    config = json.loads((other / "config.json").read_bytes())
    config["model_args"]["num_heads"] = 4  # which no weight's shape shows
    (other / "config.json").write_text(json.dumps(config))
    data = open_set(tiny.colour_folders(tmp_path / "set", 1))
    plans = [plan_attack(load(f), data, AttackSettings()) for f in (saved("timm"), other, other)]
    assert [finish(cached_attack(plan)).cached for plan in plans] == [False, False, True]


def test_the_cache_is_keyed_by_weights_pixels_and_settings(plan, tmp_path):
    first, again = finish(cached_attack(plan)), finish(cached_attack(plan))
    assert (first.cached, again) == (False, replace(first, cached=True))
    for other in (
        replace(plan, model=load("cifar10-vit-robust", device="cpu")),
        replace(plan, settings=AttackSettings(steps=3)),
        replace(plan, settings=AttackSettings("fgsm")),
    ):
        assert not finish(cached_attack(other)).cached
    (tmp_path / "set/cat").mkdir(parents=True)
    for seed in (0, 1):
        tiny.noise(seed).save(tmp_path / "set/cat/same-name.png")
        assert not finish(
            cached_attack(plan_attack(CIFAR, open_set(tmp_path / "set"), AttackSettings()))
        ).cached


def test_small_images_of_several_sizes_are_attacked_as_they_are(saved, tmp_path):
    tiny.colour_folders(tmp_path, 2, size=(16, 16))
    tiny.noise(size=(12, 20)).save(tmp_path / "red" / "wide.png")
    plan = plan_attack(ModelRef(saved("clip")).load(), open_set(tmp_path), AttackSettings())
    assert plan.resolution == "several sizes, the images’ own resolution"
    assert finish(attack_set(plan)).done == 1
    tiny.noise(size=(64, 64)).save(tmp_path / "red" / "large.png")
    plan = plan_attack(ModelRef(saved("clip")).load(), open_set(tmp_path), AttackSettings())
    assert plan.resolution == "32 × 32 px, the model’s own resolution"
