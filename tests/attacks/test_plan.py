import json
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest

from tests import tiny
from tests.attacks.reading import HostReads
from vitdemo import load
from vitdemo.api.cache import cached_attack
from vitdemo.api.models import ModelRef
from vitdemo.attacks.plan import plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.progress import finish

CIFAR = load("cifar10-vit", device="cpu")


@pytest.fixture
def plan():
    return plan_attack(CIFAR, open_set(BUNDLED).sample(4), AttackSettings())


def test_a_sweep_grows_by_whole_parts_and_an_outcome_never_changes(plan):
    sweeps = list(attack_set(plan, part=3))
    assert sorted({len(sweep.outcomes) for sweep in sweeps}) == [0, 3, 4]
    assert [sweep.finished for sweep in sweeps].index(True) == len(sweeps) - 1
    for sweep in sweeps:
        assert sweep.outcomes == sweeps[-1].outcomes[: len(sweep.outcomes)]


def test_a_sweep_can_be_stopped_after_any_gradient(plan):
    with HostReads() as reads:
        taken = [reads.gradient_batches for _ in attack_set(plan)]
    assert max(after - before for before, after in pairwise([0, *taken])) == 1


def test_a_stopped_sweep_goes_on_from_the_images_that_it_had_settled(plan):
    work = cached_attack(plan, part=2)
    half = next(sweep for sweep in work if sweep.outcomes)
    work.close()
    first, *rest = cached_attack(plan, part=2)
    assert (first.outcomes, first.finished) == (half.outcomes, False)
    assert (len(rest[-1].outcomes), rest[-1].cached) == (4, False)
    assert rest[-1].outcomes == finish(attack_set(plan, part=2)).outcomes
    assert finish(cached_attack(plan)).cached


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
