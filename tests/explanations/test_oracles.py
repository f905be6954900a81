"""Each gradient method against another way of working it out."""

import pytest
import torch
import torch.nn.functional as F
from captum.attr import LayerGradCam
from torch import nn

import vitdemo
from tests import tiny
from vitdemo.explanations.methods import explain
from vitdemo.models.base import ImageModel
from vitdemo.models.preprocess import Preprocess
from vitdemo.progress import finish


def map_of(model, pixels, method, target=1):
    return finish(explain(model, pixels, method, target)).values


def test_legrad_equals_that_of_networks_cut_short_after_each_block():
    model, layers = tiny.vit(), []
    pixels = model.view(tiny.noise())
    for depth in (1, 2):
        cut, kept = tiny.vit(), []
        cut.network.blocks = cut.network.blocks[:depth]
        last = cut.network.blocks[-1].attn
        last.fused_attn = False
        last.attn_drop.register_forward_hook(lambda _, __, weights, kept=kept: kept.append(weights))
        (logits,) = cut(pixels.clone().requires_grad_())
        (gradient,) = torch.autograd.grad(logits[1] - logits.mean(), kept)
        layers.append(gradient.relu().mean((0, 1, 2))[1:].view(1, 1, 4, 4))
    kernel = torch.tensor([[1.0, 2, 1], [2, 4, 2], [1, 2, 1]]).view(1, 1, 3, 3)
    wanted = F.conv2d(F.pad(sum(layers), (1,) * 4, "replicate"), kernel)[0, 0]
    wanted = (wanted - wanted.min()) / (wanted.max() - wanted.min())
    torch.testing.assert_close(map_of(model, pixels, "legrad"), wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize("wrapped", [False, True])
def test_grad_cam_of_a_cnn_equals_captums_at_the_last_stage(wrapped):
    model = tiny.resnet()
    pixels = model.view(tiny.noise())
    theirs = LayerGradCam(model, model.network.layer4)
    cams = [theirs.attribute(pixels.requires_grad_(), c, relu_attributions=True) for c in range(3)]
    if wrapped:
        model = vitdemo.wrap(nn.Sequential(model.network), size=64, mean=0.5, std=0.5)
    ours = torch.stack([map_of(model, pixels, "grad-cam", c) for c in range(3)])
    assert ours.max() > 0
    torch.testing.assert_close(ours, F.interpolate(torch.cat(cams), 16, mode="bilinear")[:, 0])


def test_grad_cam_of_a_vit_equals_captums_with_the_tokens_as_places():
    class Transpose(nn.Module):
        def forward(self, tokens):
            return tokens.mT

    model, reference, tap = tiny.vit("registers"), tiny.vit("registers"), Transpose()
    last = reference.blocks[-1]
    last.norm1 = nn.Sequential(last.norm1, tap, Transpose())
    pixels = model.view(tiny.noise()).requires_grad_()
    cam = LayerGradCam(reference, tap).attribute(pixels, 1, relu_attributions=True)
    assert cam.max() > 0
    torch.testing.assert_close(map_of(model, pixels, "grad-cam"), cam[0, 0, 5:].view(4, 4))


class Squares(ImageModel):
    """Its logit is Σ w (x - ½)² / 2, and so its gradient is w (x - ½)."""

    allows_bfloat16 = False

    def __init__(self):
        super().__init__("squares", Preprocess((64, 64), (64, 64)), ["only"])
        self.w = torch.tensor([-1.0, 3.0]).repeat_interleave(32)

    def forward(self, pixels):
        return (self.w * (pixels - 0.5) ** 2 / 2).sum((1, 2, 3))[:, None]


@pytest.mark.parametrize(("level", "mean_size"), [(0.5, 0.1 * (2 / torch.pi) ** 0.5), (1.0, 0.5)])
def test_smoothgrad_is_the_mean_size_of_the_gradient_under_noise(level, mean_size):
    """At grey the plain gradient is 0, and only noise of 0.1 gives it the half-normal's mean."""
    values = map_of(Squares(), torch.full((1, 3, 64, 64), level), "smoothgrad", 0)
    per_cell = 3 * 4 * 4 * mean_size
    halves = [half.mean().item() for half in values.chunk(2, dim=1)]
    assert halves == pytest.approx([per_cell, 3 * per_cell], rel=0.01)
    assert values[:, :8].std() < 0.04 * per_cell  # as of 16 different copies
