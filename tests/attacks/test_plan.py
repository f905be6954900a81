import pickle
from dataclasses import replace
from io import BytesIO

import pytest
from PIL import Image

from tests import tiny
from vitdemo import open_image
from vitdemo.api.cache import cached_attack
from vitdemo.api.models import ModelRef, image_model
from vitdemo.attacks.closeup import closeup
from vitdemo.attacks.outcome import LADDER
from vitdemo.attacks.plan import Settings, attack_set, plan_attack
from vitdemo.attacks.search import Effort
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.models.predictions import classify
from vitdemo.progress import finish
from vitdemo.storage import cache_folder

CIFAR = ModelRef("cifar10-vit", "cpu")


@pytest.fixture
def plan():
    return plan_attack(CIFAR, open_set(BUNDLED).sample(4), Settings())


def test_clean_accuracy_streams_first_and_a_settled_rung_never_changes(plan):
    sweeps = list(attack_set(pickle.loads(pickle.dumps(plan))))
    assert all(o.predictions[0] is not None and not o.gradients for o in sweeps[0].outcomes)
    assert sweeps[0].done < sweeps[-1].done == 1
    for sweep in pickle.loads(pickle.dumps(sweeps)):
        for early, final in zip(sweep.outcomes, sweeps[-1].outcomes, strict=True):
            for then, now in zip(early.predictions, final.predictions, strict=True):
                assert then is None or (then == early.target) == (now == early.target)


def test_closing_a_sweep_ends_it_within_a_step_and_caches_nothing(plan):
    passes = []
    hook = image_model(CIFAR).network.register_forward_hook(lambda *_: passes.append(1))
    try:
        job = cached_attack(plan)
        next(job), next(job)
        assert len(passes) == 2  # the clean pass and one gradient
        job.close()
        assert len(passes) == 2
    finally:
        hook.remove()
    assert not finish(cached_attack(plan)).cached


def test_the_cache_is_keyed_by_weights_pixels_and_settings(plan, tmp_path):
    first, again = finish(cached_attack(plan)), finish(cached_attack(plan))
    assert (first.cached, again) == (False, replace(first, cached=True))
    for other in (
        replace(plan, ref=ModelRef("cifar10-vit-robust", "cpu")),
        replace(plan, settings=Settings(effort=Effort(steps=3))),
        replace(plan, settings=Settings("fgsm")),
    ):
        assert not finish(cached_attack(other)).cached
    (tmp_path / "set/cat").mkdir(parents=True)
    for seed in (0, 1):
        tiny.noise(seed).save(tmp_path / "set/cat/same-name.png")
        assert not finish(
            cached_attack(plan_attack(CIFAR, open_set(tmp_path / "set"), Settings()))
        ).cached


def test_a_damaged_cache_entry_is_recomputed(plan):
    first = finish(cached_attack(plan))
    (entry,) = cache_folder().rglob("*.gz")
    entry.write_text('{"outcomes": [')
    again = finish(cached_attack(plan))
    assert (again.cached, again.outcomes) == (False, first.outcomes)


def test_small_images_of_several_sizes_are_attacked_as_they_are(saved, tmp_path):
    tiny.colour_folders(tmp_path, 2, size=(16, 16))
    tiny.noise(size=(12, 20)).save(tmp_path / "red" / "wide.png")
    plan = plan_attack(ModelRef(saved("clip")), open_set(tmp_path), Settings())
    assert plan.resolution == "several sizes, the images’ own resolution"
    assert finish(attack_set(plan)).done == 1
    tiny.noise(size=(64, 64)).save(tmp_path / "red" / "large.png")
    plan = plan_attack(ModelRef(saved("clip")), open_set(tmp_path), Settings())
    assert plan.resolution == "32 × 32 px, the model’s own resolution"


def test_a_closeup_starts_at_the_slider_and_reaches_its_target():
    order, job = (
        [],
        closeup(CIFAR, open_image(CIFAR10 / "cat/00.png"), become="Truck", first_rung=7),
    )
    for result in job:
        order += [r for r, frame in enumerate(result.frames) if frame and r not in order]
    assert order[:4] == [0, 7, 6, 8]
    assert [result.frames[rung].top[0].label for rung in (0, -1)] == ["cat", "truck"]
    assert [frame.distance for frame in result.frames] == pytest.approx(LADDER, abs=1e-4)
    assert result.labels[result.file.predicted] == "truck"


@pytest.mark.parametrize("size", [(20, 20), (300, 451)])
def test_the_file_still_fools_a_model_that_resizes_and_crops(saved, size):
    ref = ModelRef(saved("timm"), "cpu")
    photo = open_image(PHOTOS["cat"]).resize(size[::-1])
    result = finish(closeup(ref, photo))
    (top,) = classify(ref, [Image.open(BytesIO(result.file.png))])
    assert top[0].index == result.file.predicted != result.goal
