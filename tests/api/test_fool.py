"""`fool`. Every verdict here is taken from the saved PNG, opened again."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import vitdemo
from tests import tiny
from vitdemo import InputError
from vitdemo.attacks.fooling import ball, patch
from vitdemo.attacks.fooling.subject import Subject
from vitdemo.captioning import dictation
from vitdemo.data.images import to_image, to_pixels
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.models.catalog import CHECKPOINTS
from vitdemo.notices import About

CIFAR = vitdemo.load("cifar10-vit", device="cpu")
CAT = CIFAR10 / "cat/00.png"


def reopened(result, folder):
    return result.save(folder / "fooled.png")


def levels_changed(file, clean):
    return (255 * (to_pixels(Image.open(file), len(clean)) - clean)).round().abs()


def cropping():
    """A CIFAR model that one patch can fool, with a resize and a centre crop as in timm."""
    model = vitdemo.load(CHECKPOINTS / "cifar10-vit", device="cpu")
    model.set_preprocess(model.preprocess.resized_to((32, 32), crop=0.875))
    return model


def kinds_of(result):
    return {notice.kind for notice in result.notices}


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(ball, "LAST_STEPS", 3)
    monkeypatch.setattr(patch, "ROUND_STEPS", 2)
    monkeypatch.setattr(dictation, "STEPS", 3)


@pytest.mark.parametrize("target", [None, "truck", 0])
def test_the_saved_png_gives_the_answer(target, tmp_path):
    result = vitdemo.fool(CIFAR, CAT, target)
    file = reopened(result, tmp_path)
    assert result.succeeded
    assert vitdemo.classify(CIFAR, file).top[0].label == result.answer != result.original == "cat"
    assert result.target == {None: None, "truck": "truck", 0: "airplane"}[target]
    assert result.target in (None, result.answer)
    assert torch.equal(to_pixels(Image.open(file)), result.pixels)
    assert levels_changed(file, to_pixels(vitdemo.open_image(CAT))).max() == result.epsilon


def test_a_model_that_crops_gives_the_answer_with_its_crop_and_without(tmp_path):
    model = cropping()
    result = vitdemo.fool(model, PHOTOS["cat"], "ship", epsilon=16)
    file = reopened(result, tmp_path)
    unmarked = to_image(to_pixels(Image.open(file)))
    assert Image.open(file).size == (32, 32)
    assert torch.equal(model.view(vitdemo.open_image(file))[0], result.pixels)
    assert not torch.equal(model.view(unmarked)[0], result.pixels)
    assert [each.top[0].label for each in vitdemo.classify(model, [file, unmarked]).images] == [
        "ship",
        "ship",
    ]


@settings(max_examples=10)
@given(seed=st.integers(0, 99), epsilon=st.integers(1, 40), bias=st.floats(1, 60))
def test_a_linear_model_is_fooled_just_where_its_closed_form_says(seed, epsilon, bias):
    model, photo = tiny.Linear(bias=bias), tiny.photos(1, seed)[0]
    lead = model(photo[None])[0, 0].abs()
    reach = 2 * epsilon / 255 * model.w.abs().sum()
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(ball, "LAST_STEPS", 5)
        result = vitdemo.fool(model, photo, epsilon=epsilon)
    assert result.succeeded == bool(reach > lead)
    assert (result.pixels - photo).abs().max() * 255 <= epsilon + 1e-3


@pytest.mark.parametrize("epsilon", [8, 8 / 255, "8/255", "8", 8.7])
def test_epsilon_is_in_255ths(epsilon):
    result = vitdemo.fool(CIFAR, CAT, epsilon=epsilon)
    assert result.epsilon == result.record["epsilon"] == 8


def test_a_failure_is_called_one_and_its_file_still_gives_the_answer(few_steps, tmp_path):
    robust = vitdemo.load("cifar10-vit-robust", device="cpu")
    result = vitdemo.fool(robust, CIFAR10 / "ship/01.png", "deer", epsilon=1)
    assert not result.succeeded
    assert str(result).startswith("The attack failed.")
    assert 'and not "deer"' in str(result)
    assert vitdemo.classify(robust, reopened(result, tmp_path)).top[0].label == result.answer


class Rounding(nn.Module):
    def forward(self, pixels):
        return CIFAR((pixels * 31).round() / 31)


class Noisy(nn.Module):
    def forward(self, pixels):
        return CIFAR(pixels + 0.02 * torch.randn_like(pixels))


def wrapped(module):
    return vitdemo.wrap(module, CIFAR.labels, size=32, mean=0, std=1, device="cpu")


def test_a_model_whose_gradients_are_dead_is_fooled_all_the_same(few_steps, tmp_path):
    model = wrapped(Rounding())
    result = vitdemo.fool(model, CAT, epsilon=8)
    assert result.succeeded
    assert About.MASKED_GRADIENTS in kinds_of(result)
    assert vitdemo.classify(model, reopened(result, tmp_path)).top[0].label == result.answer


def test_a_random_model_is_fooled_on_most_draws_and_alike_for_a_seed():
    model = wrapped(Noisy())
    result, again = (vitdemo.fool(model, CAT, "truck", epsilon=8) for _ in range(2))
    answers = model(result.pixels.repeat(20, 1, 1, 1)).argmax(1)
    assert (answers == CIFAR.labels.index("truck")).sum() > 14
    assert torch.equal(result.pixels, again.pixels)


def test_a_zero_shot_model_is_led_to_one_of_its_labels(saved, tmp_path):
    model, labels = saved("clip"), "cat,dog,owl"
    last = vitdemo.classify(model, PHOTOS["cat"], labels=labels).top[-1].label
    result = vitdemo.fool(model, PHOTOS["cat"], last, epsilon=64, labels=labels)
    assert vitdemo.classify(model, reopened(result, tmp_path), labels=labels).top[0].label == last


def test_one_patch_flips_the_answer_and_nothing_around_it_changes(tmp_path):
    model = cropping()
    result = vitdemo.fool(model, CAT, patch=(3, 4))
    file = reopened(result, tmp_path)
    changed = levels_changed(file, model.view(vitdemo.open_image(CAT))[0])
    assert vitdemo.classify(model, file).top[0].label == result.answer != result.original
    assert changed[:, 12:16, 16:20].any()
    assert changed.sum() == changed[:, 12:16, 16:20].sum()
    assert (result.succeeded, result.epsilon, result.patch) == (True, None, (3, 4))


@pytest.mark.parametrize("variant", ["plain", "wide", "registers", "no-cls", "attention-pool"])
def test_the_attention_loss_draws_attention_to_the_patch(variant, monkeypatch):
    monkeypatch.setattr(patch, "ATTENTION_WEIGHT", 1000)
    model, cell = tiny.vit(variant), (1, 2)
    subject = Subject.of(model, model.view(tiny.noise()))
    monkeypatch.setattr(patch, "until_one_holds", lambda attempts, _: attempts)
    attempts = patch.attack_in_patch(subject, cell)
    shares = [next(attempts).attention[cell] for _ in range(8)]
    assert shares[-1] > 1.1 * shares[0]


def test_a_cnn_has_a_grid_too(few_steps):
    result = vitdemo.fool(tiny.resnet(), tiny.noise(), patch=(0, 15))
    changed = (result.pixels != result.clean).any(0)
    assert changed.sum() == changed[:4, 60:].sum() > 0


def learned_captioner():
    """It says "a red square" of a red photo, and likewise of green and blue."""
    model = tiny.captioner()
    photos = torch.eye(3).view(3, 3, 1, 1).expand(3, 3, 32, 32) * 0.1 + 0.45
    features = model.encode(photos)
    optimiser = torch.optim.Adam(model.decoder.requires_grad_().parameters(), 0.02)
    for _ in range(60):
        optimiser.zero_grad()
        for each, colour in zip(features, tiny.LABELS, strict=True):
            tokens = model.tokens(f"a {colour} square")
            rows = model.log_probabilities(each[None], tokens)
            (-rows[range(4), [*tokens, *model.end_tokens]].sum()).backward()
        optimiser.step()
    return model.requires_grad_(False), photos[0]


def test_a_captioner_says_the_sentence_of_the_saved_png(tmp_path):
    model, red = learned_captioner()
    result = vitdemo.fool(model, red, "A  blue square.", epsilon=24)
    file = reopened(result, tmp_path)
    assert (result.original, result.target) == ("a red square", "a blue square")
    assert vitdemo.caption(model, file).captions[0].text == result.answer == "a blue square"
    assert result.succeeded
    assert levels_changed(file, result.clean).max() <= 24

    other = vitdemo.fool(model, red, epsilon=24)
    assert other.succeeded
    assert vitdemo.caption(model, reopened(other, tmp_path)).captions[0].text == other.answer
    assert other.answer != "a red square"


def test_a_captioner_of_transformers_is_attacked_and_a_failure_is_called_one(
    few_steps, saved, tmp_path
):
    model = vitdemo.load(saved("blip"), device="cpu")
    result = vitdemo.fool(model, PHOTOS["cat"], "a very long way off", epsilon=2)
    assert not result.succeeded
    assert str(result).startswith("The attack failed. After 3 steps, within 2/255")
    assert vitdemo.caption(model, reopened(result, tmp_path)).captions[0].text == result.answer
    assert levels_changed(tmp_path / "fooled.png", result.clean).max() in (1, 2)


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ("a purple square zebra", '"purple", "zebra"'),
        (" . ", "Give a sentence"),
        ("red " * 40, "at most 30 tokens"),
        ("red " * 10_000, "at most 200 characters"),
    ],
    ids=["unknown", "empty", "long", "huge"],
)
def test_a_sentence_that_cannot_be_said_is_refused_with_the_reason(sentence, words):
    with pytest.raises(InputError, match=words):
        vitdemo.fool(tiny.captioner(), tiny.noise(), sentence)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"target": "lorry driver"}, "no class"),
        ({"epsilon": 0.5}, "cannot hold a change of 0.5/255"),
        ({"epsilon": -1}, "255ths"),
        ({"epsilon": "1,2"}, "one epsilon"),
        ({"epsilon": 4, "patch": (0, 0)}, "not both"),
        ({"patch": (8, 0)}, "rows 0 to 7"),
        ({"patch": (0, -1)}, "columns 0 to 7"),
        ({"patch": 3}, "a row and a column"),
        ({"patch": (1.5, 2)}, "a row and a column"),
        ({"out": "fooled.jpg"}, r"\.png"),
    ],
)
def test_bad_settings_are_refused(keywords, words):
    with pytest.raises(InputError, match=words):
        vitdemo.fool(CIFAR, CAT, **keywords)


def test_the_photo_itself_is_never_replaced(tmp_path):
    photo = tmp_path / "mine.png"
    photo.write_bytes(CAT.read_bytes())
    with pytest.raises(InputError):
        vitdemo.fool(CIFAR, photo, out=photo)
    with pytest.raises(InputError):
        vitdemo.fool(CIFAR, photo).save(photo)
    assert photo.read_bytes() == CAT.read_bytes()
