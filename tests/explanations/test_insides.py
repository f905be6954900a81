"""Ranges of layers, sinks, a block's parts, features and the patch read-out."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import vitdemo
from tests import tiny
from vitdemo.attacks.typographic import with_word
from vitdemo.explanations.block import block_sum
from vitdemo.explanations.features import principal_colours
from vitdemo.explanations.focused_rollout import ranged_rollouts
from vitdemo.explanations.read_out import BACKGROUND, label_maps
from vitdemo.explanations.rollout import rollout
from vitdemo.explanations.sinks import Sinks, find_sinks
from vitdemo.explanations.trace import trace
from vitdemo.explanations.traced_photo import trace_photo
from vitdemo.models.preprocess import Preprocess
from vitdemo.models.recorder import AttentionRecorder
from vitdemo.views.inside_head import InsideHead, InsideHeadChoice

PHOTO = tiny.noise(3)


def traced_on(model):
    return trace(model, model.view(PHOTO))


@pytest.mark.parametrize("discard", [0, 0.5])
def test_each_range_is_the_plain_rollout_of_those_layers(discard):
    traced = traced_on(vitdemo.load("cifar10-vit", device="cpu"))
    for first, maps in enumerate(ranged_rollouts(traced, discard=discard)):
        flows = rollout([layer[0] for layer in traced.attention[first:]], discard=discard)
        torch.testing.assert_close(maps, traced.on_grid(traced.readout() @ flows))


def test_a_long_token_is_a_sink_and_can_be_left_out():
    traced = traced_on(tiny.vit())
    assert Sinks.of(traced).patches == ()
    tokens = [each.clone() for each in traced.tokens]
    tokens[0][0, 1 + 5] *= 30
    planted = replace(traced, tokens=tokens)
    assert Sinks.of(planted).patches == (5,)
    assert Sinks.of(planted).length == pytest.approx(30, rel=0.5)
    shares = ranged_rollouts(planted, without=find_sinks(planted))[0][-1].flatten()
    assert (shares == 0).nonzero().tolist() == [[5]]


@pytest.mark.parametrize("variant", ["plain", "registers", "eva", "dinov3", "beit", "own"])
def test_the_numbers_inside_a_head_give_the_recorders_weights(variant):
    model = tiny.vit(variant)
    photo = trace_photo(model, PHOTO)
    head = InsideHead.of(photo, InsideHeadChoice(photo.subject, query=6, layer=1, head=1), None)
    with AttentionRecorder() as recorder:
        model(model.view(PHOTO))
    scores = head.keys @ head.query * head.scale + (0 if head.bias is None else head.bias)
    torch.testing.assert_close(scores.softmax(0), recorder.maps[1][0, 1, model.layout.prefix + 6])


def test_a_blocks_parts_are_its_attention_and_its_mlp():
    model = tiny.vit()
    before, block = traced_on(model).tokens[0], model.blocks[1]
    found = block_sum(model, model.view(PHOTO), 1, 4)
    attended = block.attn(block.norm1(before))
    torch.testing.assert_close(found.from_attention, attended[0, 4])
    torch.testing.assert_close(found.from_mlp, block.mlp(block.norm2(before + attended))[0, 4])
    assert block_sum(tiny.vit("own-post-norm"), model.view(PHOTO), 1, 4) is None


def test_the_first_colour_parts_two_kinds_of_patch_whatever_a_sink_holds():
    features = 0.01 * torch.randn(1, 21, 8, generator=torch.Generator().manual_seed(0))
    features[0, :10, 2] += 1
    features[0, 20, 5] = 1000
    (colours,), (explained,) = principal_colours(features, torch.arange(21) < 20)
    assert (colours[:10, 0].mean() - colours[10:20, 0].mean()).abs() > 0.9
    assert explained > 0.99


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_the_read_out_maps_every_label_in_one_pass_and_is_the_default(saved, kind):
    model = vitdemo.load(saved(kind), device="cpu", labels=tiny.LABELS)
    with AttentionRecorder() as recorder:
        logits, maps = label_maps(model, model.view(PHOTO))
    assert sum(each.shape[-2:] == (model.layout.tokens,) * 2 for each in recorder.maps) == 2
    torch.testing.assert_close(logits, model(model.view(PHOTO)))
    assert (maps.shape, maps.min() >= 0, maps.max() <= 1) == ((3, 4, 4), True, True)
    assert vitdemo.explain(model, PHOTO, target="blue").method == "read-out"


def test_a_synonym_leaves_a_label_its_patches_and_a_far_worse_label_gets_none(saved, monkeypatch):
    model = vitdemo.load(saved("siglip"), device="cpu", labels=["cat", "tabby", "feline", "dog"])
    # As SigLIP scores the example cat, against a background of 0.
    logits = torch.tensor([7.3, 9.8, 7.7, 1.0, *[-2.6] * len(BACKGROUND)])
    monkeypatch.setattr(type(model), "patch_logits", lambda *_: (logits, logits.expand(16, -1)))
    cat, tabby, feline, dog = label_maps(model, model.view(PHOTO))[1].amax((1, 2))
    assert min(cat, tabby, feline) > 0.5
    assert dog < 0.01


@torch.no_grad()
def test_clips_read_out_is_its_last_values_without_their_mixing(saved):
    """MaskCLIP (Zhou et al. 2022), written out against transformers' own modules."""
    from transformers import CLIPModel

    model, clip = (
        vitdemo.load(saved("clip"), labels=tiny.LABELS),
        CLIPModel.from_pretrained(saved("clip")),
    )
    eyes, pixels = clip.vision_model, model.view(PHOTO).cpu()
    before = eyes(model.cpu().normalise(pixels), output_hidden_states=True).hidden_states[-2]
    last = eyes.encoder.layers[-1]
    values = before + last.self_attn.out_proj(last.self_attn.v_proj(last.layer_norm1(before)))
    values = values + last.mlp(last.layer_norm2(values))
    embedded = F.normalize(clip.visual_projection(eyes.post_layernorm(values))[0, 1:], dim=-1)
    expected = clip.logit_scale.exp() * embedded @ model.embeddings.T
    torch.testing.assert_close(model.patch_logits(pixels)[1], expected, atol=1e-4, rtol=0)


def test_a_template_that_is_cut_before_its_label_is_refused(saved):
    with pytest.raises(vitdemo.InputError, match="would not reach"):
        vitdemo.classify(saved("clip"), PHOTO, labels="red,blue", template="a " * 40 + "{}")


@pytest.mark.parametrize("size", [(32, 32), (900, 300), (300, 900)])
def test_a_word_is_written_where_every_crop_keeps_it(size):
    written = with_word(Image.new("RGB", size, "green"), "a rather long word")
    seen = Preprocess((224, 224), (256, 256), keep_aspect=True).view(written)
    white = (seen > 0.95).all(0)
    assert 0.02 < white.float().mean() < 0.3
    assert not (white[:, [0, -1]].any() or white[[0, -1]].any())
    with pytest.raises(vitdemo.InputError, match='no "猫"'):
        with_word(written, "猫")


def test_a_squashed_photo_is_shown_in_its_own_shape():
    framing = Preprocess((32, 32), (32, 32)).framing(Image.new("RGB", (300, 100)))
    assert (framing.frame.size, framing.stretch) == ((32, 32), 3)
