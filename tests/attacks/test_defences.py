"""Defences, and models that are random."""

from io import BytesIO

import pytest
import torch
from PIL import Image

import vitdemo
from tests import tiny
from vitdemo.attacks.defences import DEFENCES, parse_defence
from vitdemo.data.images import to_image, to_pixels
from vitdemo.data.places import BUNDLED

SIGMA = 0.05
EPSILONS = [1, 2, 4, 8, 16]


class Noisy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = tiny.Linear()

    def forward(self, pixels):
        return self.linear(pixels + SIGMA * torch.randn_like(pixels))


def closed_form(pixels, epsilon):
    """An image is right with probability Phi((margin - epsilon |w|_1) / (sigma |w|_2))."""
    model = tiny.Linear()
    weights = model.w / model.std
    margins = model(pixels)[:, 0].abs() - epsilon / 255 * weights.abs().sum()
    return torch.special.ndtr(margins / (SIGMA * weights.norm())).mean().item()


@pytest.mark.parametrize("attack", ["pgd", "fgsm"])
@pytest.mark.parametrize("noise_is", ["inside", "a defence"])
def test_a_noisy_linear_model_follows_its_closed_form(noise_is, attack):
    pixels = tiny.photos(100)
    data = (pixels, tiny.Linear()(pixels).argmax(1))
    if noise_is == "inside":
        found = vitdemo.attack(vitdemo.wrap(Noisy(), size=8), data, EPSILONS, attack=attack)
    else:
        found = vitdemo.attack(
            tiny.Linear(), data, EPSILONS, attack=attack, defence=f"noise:{SIGMA}"
        )
    for point in found.curve:
        assert point.accuracy == pytest.approx(closed_form(pixels, point.epsilon), abs=0.03)
    assert any("scored over 16 draws" in notice for notice in found.notices)


def test_the_saved_pixels_of_a_random_model_score_what_its_curve_says(tmp_path):
    pixels, model = tiny.photos(100), vitdemo.wrap(Noisy(), size=8)
    data = (pixels, tiny.Linear()(pixels).argmax(1))
    found = vitdemo.attack(model, data, [1, 8], save=tmp_path / "set.pt", save_at=4)
    saved = torch.load(tmp_path / "set.pt")
    draws = [model(saved["pixels"]).argmax(1) == saved["labels"] for _ in range(30)]
    assert torch.stack(draws).float().mean() == pytest.approx(found.curve[2].accuracy, abs=0.03)
    assert (saved["pixels"] - pixels).abs().max() == pytest.approx(4 / 255, abs=1e-6)


def test_the_same_seed_gives_a_random_model_the_same_curve():
    pixels, model = tiny.photos(), vitdemo.wrap(Noisy(), size=8)
    data = (pixels, tiny.Linear()(pixels).argmax(1))
    first, again, other = (vitdemo.attack(model, data, 4, seed=seed).curve for seed in (0, 0, 1))
    assert first == again != other


def test_jpeg_is_pillows_forwards_and_the_identity_backwards():
    pixels = tiny.photos(1, size=16).requires_grad_()
    to_image(pixels[0]).save(file := BytesIO(), "JPEG", quality=40)
    defended = parse_defence("JPEG: 40")(pixels)
    assert torch.equal(defended[0], to_pixels(Image.open(file)))
    assert torch.autograd.grad(defended.sum(), pixels)[0].unique().tolist() == [1]


@pytest.mark.parametrize("name", DEFENCES)
@pytest.mark.parametrize("shape", [(2, 1, 5, 9), (1, 3, 2, 2)])
def test_a_defence_keeps_the_shape_and_range_of_any_image(name, shape):
    defended = parse_defence(name)(torch.rand(shape))
    assert (defended.shape, 0 <= defended.min() <= defended.max() <= 1) == (shape, True)


def test_knowing_a_defence_beats_ignoring_it_and_the_files_agree(tmp_path):
    options = {"defence": "jpeg:50", "limit": 8, "save": tmp_path / "set", "save_at": 8}
    found = vitdemo.attack("cifar10-vit", BUNDLED, 8, **options)
    assert found.curve[0] == found.unaware[0]
    assert found.curve[1].accuracy == found.saved_accuracy < found.unaware[1].accuracy
    assert "if the attacker ignores the defence" in str(found)
    assert not found.warnings


@pytest.mark.parametrize("text", ["median", "jpeg:0", "jpeg:7.5", "bits:9", "blur:nan", "noise:x"])
def test_a_defence_that_makes_no_sense_is_refused(text):
    with pytest.raises(vitdemo.InputError, match=text.split(":")[-1]):
        vitdemo.attack("no such model", defence=text)
