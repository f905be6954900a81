"""`vitdemo.trace` against hooks on the libraries' own models, and on students' ViTs."""

import pytest
import torch
import transformers as hf

import vitdemo
from tests import students, tiny
from vitdemo.data.samples import CIFAR10
from vitdemo.explanations.ablation import ablation_curve, ranked_heads
from vitdemo.explanations.rollout import rollout

PHOTO = tiny.noise(3)
OFF = [(0, 1), (1, 0)]
CLOSE = {"atol": 1e-4, "rtol": 0}


def gate_heads(projections, gates):
    """Multiplies each head's output, where it enters its layer's output projection."""
    for projection, row in zip(projections, gates, strict=True):

        def gated(_layer, inputs, row=row):
            return (inputs[0].unflatten(-1, (len(row), -1)) * row[:, None]).flatten(-2)

        projection.register_forward_pre_hook(gated)


def gates_for(heads_off):
    gates = torch.ones(2, 2)
    for layer, head in heads_off:
        gates[layer, head] = 0
    return gates


@pytest.mark.parametrize("heads_off", [[], OFF])
@pytest.mark.parametrize("variant", ["plain", "wide", "distilled", "registers", "attention-pool"])
def test_it_equals_hooks_on_timm(variant, heads_off):
    model, reference, attention, tokens = tiny.vit(variant), tiny.vit(variant), [], []
    for block in reference.network.blocks:
        block.attn.fused_attn = False
        block.attn.attn_drop.register_forward_hook(lambda _, __, given: attention.append(given))
        block.register_forward_hook(lambda _, __, given: tokens.append(given))
    gate_heads([block.attn.proj for block in reference.network.blocks], gates_for(heads_off))
    logits = reference.network(model.normalise(model.view(PHOTO)))

    traced = vitdemo.trace(model, PHOTO, heads_off=heads_off)
    torch.testing.assert_close(traced.attention, torch.cat(attention), **CLOSE)
    torch.testing.assert_close(traced.tokens, torch.cat(tokens), **CLOSE)
    torch.testing.assert_close(traced.logits, logits[0], **CLOSE)
    assert traced.grid == model.layout.grid


@pytest.mark.parametrize("heads_off", [[], OFF])
@pytest.mark.parametrize("kind", ["vit", "clip", "siglip"])
@torch.no_grad()
def test_it_equals_transformers_own_outputs(saved, kind, heads_off):
    model = vitdemo.load(saved(kind), device="cpu", labels=None if kind == "vit" else tiny.LABELS)
    library = hf.AutoModelForImageClassification if kind == "vit" else hf.AutoModel
    reference = library.from_pretrained(saved(kind), attn_implementation="eager")
    reference = reference if kind == "vit" else reference.vision_model
    endings = ("o_proj", "self_attn.out_proj", "attention.output.dense")
    projections = [layer for name, layer in reference.named_modules() if name.endswith(endings)]
    gate_heads(projections, gates_for(heads_off))
    pixels = model.normalise(model.view(PHOTO))
    theirs = reference(pixels, output_attentions=True, output_hidden_states=True)

    traced = vitdemo.trace(model, PHOTO, heads_off=heads_off)
    torch.testing.assert_close(traced.attention, torch.cat(theirs.attentions), **CLOSE)
    torch.testing.assert_close(traced.tokens, torch.cat(theirs.hidden_states[1:]), **CLOSE)
    if kind == "vit":
        torch.testing.assert_close(traced.logits, theirs.logits[0], **CLOSE)


@pytest.mark.parametrize("heads_off", [[], OFF[:1]])
def test_a_heads_effect_is_the_gradient_of_the_log_odds_for_its_gate(heads_off):
    model, reference, gates = tiny.vit(), tiny.vit(), gates_for(heads_off).requires_grad_()
    gate_heads([block.attn.proj for block in reference.network.blocks], gates)
    reference(model.view(PHOTO)).softmax(1)[0, 2].logit().backward()
    with torch.inference_mode():
        effects = vitdemo.trace(model, PHOTO, heads_off=heads_off).head_effects("blue")
    torch.testing.assert_close(effects, gates.grad * gates.detach(), **CLOSE)


def test_the_curve_is_of_real_passes_and_the_ranking_beats_chance():
    model = vitdemo.load("cifar10-vit", device="cpu")
    photo = vitdemo.open_image(CIFAR10 / "ship/01.png")
    traced = vitdemo.trace(model, photo)
    target, effects = int(traced.logits.argmax()), traced.head_effects()
    *_, last = ablation_curve(model, model.view(photo), target, effects)
    without = vitdemo.trace(model, photo, heads_off=ranked_heads(effects)[: last.count])
    assert last.ranked == pytest.approx(without.logits.softmax(0)[target].item())
    assert last.ranked < last.random


@pytest.mark.parametrize("heads_off", [[(2, 0)], [(0, -1)], (0, 1), [(0.5, 1)], "all", [(0, 1, 2)]])
def test_a_head_that_is_not_there_is_refused(heads_off):
    with pytest.raises(vitdemo.InputError, match=r"has no head|takes pairs"):
        vitdemo.trace(tiny.vit(), PHOTO, heads_off=heads_off)


def test_heads_may_come_as_a_tensor_and_a_cnn_is_refused():
    assert vitdemo.trace(tiny.vit(), PHOTO, heads_off=torch.tensor(OFF)).heads_off == tuple(OFF)
    with pytest.raises(vitdemo.InputError, match="no global attention"):
        vitdemo.trace(tiny.resnet(), PHOTO)


@pytest.mark.parametrize("variant", ["plain", "eva", "beit", "attention-pool"])
def test_timms_unfused_attention_gives_the_same_maps(variant):
    fused, unfused = tiny.vit(variant), tiny.vit(variant)
    for layer in unfused.modules():
        if hasattr(layer, "fused_attn"):
            layer.fused_attn = False
    for method in ("attention", "rollout", "grad-rollout", "legrad"):
        maps = [vitdemo.explain(model, PHOTO, method).map for model in (fused, unfused)]
        torch.testing.assert_close(*maps, **CLOSE)


@pytest.mark.parametrize("kind", students.ATTENTIONS)
def test_a_students_vit_gives_its_own_attention_and_rollout(kind):
    network = students.student_vit(kind)
    model = vitdemo.wrap(network, size=32, mean=0, std=1)
    logits = network(model.view(PHOTO))[0]
    weights = torch.cat([each.weights for each in network.attentions])

    traced = vitdemo.trace(model, PHOTO)
    torch.testing.assert_close(traced.attention, weights, **CLOSE)
    torch.testing.assert_close(traced.logits, logits, **CLOSE)
    torch.testing.assert_close(network.head(traced.tokens[-1, 0]), logits, **CLOSE)
    rolled = vitdemo.explain(model, PHOTO, "rollout").map
    torch.testing.assert_close(rolled, rollout(list(weights))[-1, 0, 1:].view(4, 4), **CLOSE)
    for method in ("legrad", "grad-rollout", "grad-cam"):
        assert vitdemo.explain(model, PHOTO, method).map.shape == (4, 4)


@pytest.mark.parametrize("kind", students.ATTENTIONS)
def test_a_students_head_is_switched_off_as_if_its_projection_were_zero(kind):
    model = vitdemo.wrap(students.student_vit(kind), size=32, mean=0, std=1)
    reference = students.student_vit(kind)
    for layer, head in OFF:
        attention = reference.attentions[layer]
        out = attention.inner.out_proj if "first" in kind else attention.out
        out.weight[:, 8 * head : 8 * (head + 1)] = 0
    traced = vitdemo.trace(model, PHOTO, heads_off=OFF)
    torch.testing.assert_close(traced.logits, reference(model.view(PHOTO))[0], **CLOSE)
    assert (traced.head_effects() == 0).nonzero().tolist() == [list(head) for head in OFF]
