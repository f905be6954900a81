"""What must hold for every kind of ViT."""

import pytest
import torch

import vitdemo
from tests import tiny
from vitdemo import InputError
from vitdemo.explanations import patches
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.cells import GREY, grid_of
from vitdemo.explanations.heads import attention_distance, logit_lens, query_maps
from vitdemo.explanations.methods import explain, usable_methods
from vitdemo.explanations.rollout import rollout_maps
from vitdemo.explanations.trace import trace
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.progress import finish

CLASSIFIERS = [*tiny.TIMM_VITS, *tiny.OWN_VITS]
WITHOUT_ABSOLUTE_POSITIONS = {"eva", "dinov3", "pe-core", "beit", "own-no-positions"}


@pytest.fixture(scope="module", params=[*CLASSIFIERS, "clip", "siglip", "dinov2"])
def model(request, saved):
    if request.param in CLASSIFIERS:
        return tiny.vit(request.param)
    labels = None if request.param == "dinov2" else tiny.LABELS
    return vitdemo.load(saved(request.param), device="cpu", labels=labels)


@pytest.fixture
def pixels(model):
    return model.view(tiny.noise())


@pytest.mark.parametrize("variant", tiny.TIMM_VITS)
def test_the_layout_is_the_architectures(variant):
    layout = tiny.vit(variant).layout
    assert (layout.prefix, layout.pooling) == tiny.TIMM_VITS[variant][2:]
    assert layout.grid == ((4, 7) if variant == "wide" else (4, 4))


def test_one_map_per_block_with_rows_of_one_and_the_logits_unchanged(model, pixels):
    seen = trace(model, pixels)
    assert len(seen.attention) == len(model.blocks) == 2
    for layer in seen.attention:
        torch.testing.assert_close(layer.sum(-1), torch.ones(1, 2, model.layout.tokens))
    torch.testing.assert_close(seen.logits, model(pixels), atol=1e-4, rtol=0)
    torch.testing.assert_close(logit_lens(model, seen)[-1], seen.logits[0], atol=1e-4, rtol=0)


def test_the_readout_weighs_exactly_the_tokens_that_the_head_reads(model, pixels):
    seen = trace(model, pixels)
    tokens = seen.tokens[-1].clone().requires_grad_()
    (gradient,) = torch.autograd.grad(model.read_out(tokens)[0, 0], tokens)
    assert torch.equal(seen.readout() > 0, gradient[0].any(1))
    assert seen.readout().sum() == pytest.approx(1)


def test_a_planted_patch_peaks_in_its_own_cell(model):
    """The one patch that differs is found by its token, and every token is made to attend to it."""
    grey = torch.full((1, 3, *model.preprocess.size), GREY)
    planted = grey.clone()
    planted[..., 8:16, 24:32] = torch.rand(3, 8, 8, generator=torch.Generator().manual_seed(0))
    seen = trace(model, planted)
    token = (seen.tokens[0] - trace(model, grey).tokens[0])[0].norm(dim=1).argmax()
    for layer in seen.attention:
        layer.zero_()[..., token] = 1
    maps = [rollout_maps(seen)[-1], query_maps(seen, None)[0, 0], query_maps(seen, 5)[1, 1]]
    if model.labels:
        slow = ("occlusion", "integrated-gradients")
        maps += [finish(explain(model, planted, method, 0)).values.abs() for method in slow]
    for values in maps:
        assert divmod(int(values.argmax()), model.layout.grid[1]) == (1, 3)


def test_every_method_gives_a_map_on_the_patch_grid(model, pixels):
    usable = list(METHODS) if isinstance(model, ZeroShot) else tiny.OF_A_VIT
    assert usable_methods(model) == (usable if model.labels else usable[:3])
    for method in usable_methods(model):
        maps = torch.stack([finish(explain(model, pixels, method, c)).values for c in range(3)])
        assert maps.shape[1:] == model.layout.grid, method
        assert maps.isfinite().all(), method
        assert maps.std((1, 2)).max() > 0, method
        assert bool(maps.std(0).max() > 1e-7) == METHODS[method].needs_class, method


def test_attention_distance_is_in_pixels(model, pixels):
    seen = trace(model, pixels)
    itself, first = seen.attention
    itself.copy_(torch.eye(model.layout.tokens))
    first.zero_()[..., model.layout.prefix] = 1
    rows, columns = model.layout.grid
    to_corner = [8 * (y**2 + x**2) ** 0.5 for y in range(rows) for x in range(columns)]
    expected = torch.tensor([[0.0] * 2, [sum(to_corner) / len(to_corner)] * 2])
    torch.testing.assert_close(attention_distance(seen, model.preprocess.size), expected)


@pytest.mark.parametrize("variant", CLASSIFIERS)
def test_a_dropped_patch_has_no_say_or_the_model_is_told_why_not(variant):
    model = tiny.vit(variant)
    pixels = model.view(tiny.noise())
    if variant in WITHOUT_ABSOLUTE_POSITIONS:
        with pytest.raises(InputError, match=r"need learned absolute positions"):
            patches.altered_logits(model, pixels)
        return
    other = pixels.clone()
    other[..., :8, 8:16] = 0
    dropped = [patches.altered_logits(model, each, dropped=[1]) for each in (pixels, other)]
    torch.testing.assert_close(*dropped)
    assert not torch.allclose(dropped[0], model(pixels), atol=1e-5)
    torch.testing.assert_close(patches.altered_logits(model, pixels), model(pixels))


@pytest.mark.parametrize("kind", ["resnet", "swin", "transformers"])
def test_a_model_without_global_attention_is_told_its_methods(kind, saved):
    model = (
        vitdemo.load(saved("resnet"), device="cpu")
        if kind == "transformers"
        else getattr(tiny, kind)()
    )
    pixels = model.view(tiny.noise())
    with pytest.raises(InputError, match=r"no global attention.* grad-cam, integrated-gradients"):
        finish(explain(model, pixels, "rollout", 0))
    for method in usable_methods(model):
        maps = torch.stack([finish(explain(model, pixels, method, c)).values for c in range(3)])
        assert maps.shape[1:] == grid_of(model)
        assert maps.std((1, 2)).max() > 0, method
