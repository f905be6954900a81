import numpy as np
import pytest
import torch
from captum.attr import IntegratedGradients
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from tests import tiny
from vitdemo import open_image
from vitdemo.api.models import ModelRef
from vitdemo.evaluation.map_figure import map_figure
from vitdemo.explanations import integrated_gradients, patches
from vitdemo.explanations.cells import GREY, sum_cells
from vitdemo.explanations.faithfulness import Curves, FaithfulnessTest
from vitdemo.explanations.gradient_rollout import gradient_rollout
from vitdemo.explanations.photo import Map, explain_photo
from vitdemo.explanations.rollout import rollout
from vitdemo.explanations.trace import trace
from vitdemo.progress import finish


def test_three_tokens_worked_out_on_paper_with_max_fusion():
    first = torch.tensor(
        [[[0, 1, 0], [0, 1, 0], [0.5, 0, 0.5]], [[0, 0, 1], [0, 1, 0], [0.5, 0.5, 0]]]
    )
    second = torch.tensor([[[0.0, 0, 1], [1, 0, 0], [0, 0, 1]]] * 2)
    # With the residual, the first layer's rows are (1 1 1), (0 2 0) and (.5 .5 1.5).
    after_one = torch.tensor([[1 / 3, 1 / 3, 1 / 3], [0, 1, 0], [0.2, 0.2, 0.6]])
    after_two = torch.tensor([[4 / 15, 4 / 15, 7 / 15], [1 / 6, 2 / 3, 1 / 6], [0.2, 0.2, 0.6]])
    flows = rollout([first, second], fusion="max")
    torch.testing.assert_close(flows, torch.stack([after_one, after_two]))


def test_discarding_cuts_each_rows_weakest_links():
    flows = rollout([torch.tensor([[[0.1, 0.3, 0.6]] * 3])], discard=0.67)
    torch.testing.assert_close(flows[0, 0], torch.tensor([1, 0, 0.6]) / 1.6)


@given(st.integers(0, 999), st.sampled_from(["mean", "max", "min"]), st.floats(0, 1))
def test_rollout_rows_are_always_shares(seed, fusion, discard):
    layers = torch.randn(3, 2, 6, 6, generator=torch.Generator().manual_seed(seed)).softmax(-1)
    flows = rollout(list(layers), fusion=fusion, discard=discard)
    assert flows.min() >= 0
    torch.testing.assert_close(flows.sum(-1), torch.ones(3, 6))


def test_gradient_rollout_pairs_each_layer_with_its_own_gradient():
    model, reference, maps = tiny.vit(), tiny.vit(), []
    pixels = model.view(tiny.noise())
    for block in reference.blocks:
        block.attn.fused_attn = False
        block.attn.attn_drop.register_forward_hook(lambda _, __, weights: maps.append(weights))
    gradients = torch.autograd.grad(reference(pixels.clone().requires_grad_())[0, 1], maps)
    relevance = torch.eye(17)
    for attention, gradient in zip(maps, gradients, strict=True):
        relevance = relevance + (attention * gradient)[0].clamp(min=0).mean(0) @ relevance
    got = gradient_rollout(trace(model, pixels, gradients=True), 1)
    torch.testing.assert_close(got, relevance[0, 1:].view(4, 4), atol=1e-7, rtol=1e-3)


def test_200_steps_in_chunks_equal_200_at_once():
    model = tiny.vit()
    pixels = model.view(tiny.noise())
    at_once = IntegratedGradients(model).attribute(
        pixels, GREY, 0, n_steps=200, method="riemann_middle"
    )
    chunks = list(integrated_gradients.saliency(model, pixels, 0, seed=0, steps=200, chunk=7))
    torch.testing.assert_close(
        chunks[-1].values, sum_cells(at_once, (4, 4)).float(), atol=1e-4, rtol=0
    )
    assert len(chunks) == 29
    coarse = finish(integrated_gradients.saliency(model, pixels, 0, seed=0, steps=1))
    assert chunks[-1].completeness_error < 0.01 < coarse.completeness_error


def test_a_true_map_beats_random_and_its_opposite_does_not():
    model = tiny.Linear(scale=0.05)
    model.w, model.bias = torch.zeros(3, 8, 8), -24
    model.w[:, :4, :4] = 2  # all the evidence is in the first of 2 x 2 cells
    test = FaithfulnessTest(model, torch.ones(1, 3, 8, 8), 0)
    truth = torch.tensor([[1.0, 0], [0, 0]])
    true, opposite = test.curves(truth), test.curves(-truth)
    assert true.deletion[3] == pytest.approx(test.blank)
    assert true.insertion[3] == pytest.approx(test.whole)
    middling = Curves((0.6, 0.6), (0.6, 0.6))
    assert (true.wins_over(middling), opposite.wins_over(middling)) == (
        (True, True),
        (False, False),
    )


def test_the_area_is_the_trapezium_rules():
    assert Curves((1.0, 0.5, 0.5), (0.0, 0.0, 1.0)).deletion_auc == 0.625


def test_a_shuffle_matters_only_through_the_positions():
    model = tiny.vit()
    pixels = model.view(tiny.noise())
    shuffled = patches.shuffle_patches(pixels, (4, 4), torch.arange(16).roll(3))
    assert torch.equal(shuffled[..., :8, 24:], pixels[..., :8, :8])
    blind = [patches.altered_logits(model, each, positions=False) for each in (pixels, shuffled)]
    torch.testing.assert_close(*blind)
    assert not torch.allclose(model(pixels), model(shuffled), atol=1e-3)


def test_the_overlay_sits_on_a_rotated_photo_and_margins_show_as_unseen(saved, tmp_path):
    upright = Image.new("RGB", (400, 300), (128, 128, 128))
    upright.paste((255, 0, 0), (210, 25, 260, 70))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif)
    photo = open_image(tmp_path / "phone.jpg")
    result = finish(explain_photo(ModelRef(saved("timm")).load(), photo, ["occlusion"]))
    framing, values = result.framing, result.maps[0].values.abs()

    assert divmod(int(values.argmax()), 4) == (0, 2)
    assert (framing.frame.size, framing.box) == ((46, 35), (7, 2, 39, 34))
    figure = map_figure(
        result.updated(0, Map("peak", values=(values == values.max()).float())), "title", []
    )
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    drawn = np.asarray(canvas.buffer_rgba())[::-1, :, :3].astype(int)

    def colour_at(x, y):
        across, up = figure.axes[0].transData.transform((x * 46 / 400, y * 35 / 300))
        return drawn[int(up) - 5 : int(up) + 5, int(across) - 5 : int(across) + 5].mean((0, 1))

    assert colour_at(235, 50)[0] > 230  # the marker, under the map's brightest colour
    assert colour_at(100, 250).max() < 70  # seen, under its darkest
    assert colour_at(25, 150).min() > 160  # cropped away, so faded and without a map
