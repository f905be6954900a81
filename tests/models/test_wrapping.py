"""What `wrap` finds out about a module, against the adapter that knows it, or its own library."""

from dataclasses import replace

import numpy as np
import peft
import pytest
import timm
import torch
import torchvision
import transformers as hf
from torch import nn

import vitdemo
from tests import families, tiny
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import usable_methods
from vitdemo.explanations.trace import trace
from vitdemo.models.base import TokenLayout

PIXELS = torch.rand(3, 32, 32, generator=torch.Generator().manual_seed(1))
ATTENTION = ("attention", "rollout", "grad-rollout", "legrad", "grad-cam")
NAMES = {"id2label": dict(enumerate(tiny.LABELS))}


def map_of(model, pixels, method):
    target = 1 if METHODS[method].needs_class else None
    return vitdemo.explain(model, pixels, method, target).map


def maps_of(model, methods=ATTENTION):
    pixels = model.preprocess.view(PIXELS)
    return [map_of(model, pixels, method) for method in methods]


@pytest.mark.parametrize("variant", [*tiny.TIMM_VITS, *tiny.OWN_VITS])
def test_a_vit_inside_a_users_class_is_measured_as_its_adapter_states_it(variant):
    known = tiny.vit(variant)
    same = {"size": known.preprocess.size, "mean": 0.5, "std": 0.5}
    measured = vitdemo.wrap(nn.Sequential(known.network), **same)
    assert vitdemo.wrap(known.network, **same).layout == known.layout
    assert measured.layout == replace(known.layout, registers=0)  # nothing tells them from CLS
    pixels = known.preprocess.view(PIXELS)
    for method in ATTENTION:
        ours, wanted = (map_of(model, pixels, method) for model in (measured, known))
        torch.testing.assert_close(ours, wanted, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("implementation", ["sdpa", "eager"])
def test_a_transformers_vit_gives_the_maps_of_its_saved_folder(saved, implementation):
    theirs = hf.ViTForImageClassification.from_pretrained(
        saved("vit"), attn_implementation=implementation
    )
    model = vitdemo.wrap(theirs, mean=0.5, std=0.5)
    assert (model.labels, model.notices) == (tiny.LABELS, ())
    wanted = maps_of(vitdemo.load(saved("vit")))
    torch.testing.assert_close(maps_of(model), wanted, atol=1e-4, rtol=1e-3)
    assert theirs.config._attn_implementation == implementation


@pytest.mark.parametrize(
    ("network", "config", "layout"),
    [
        (hf.DeiTForImageClassification, hf.DeiTConfig, (2, "token", 1)),
        (hf.DeiTForImageClassificationWithTeacher, hf.DeiTConfig, (2, "token", 2)),
        (hf.BeitForImageClassification, hf.BeitConfig, (1, "mean")),
        (hf.Dinov2ForImageClassification, hf.Dinov2Config, (1, "token and mean")),
        (
            hf.Dinov2WithRegistersForImageClassification,
            hf.Dinov2WithRegistersConfig,
            (5, "token and mean"),
        ),
    ],
)
def test_other_vits_of_transformers_give_their_own_attention(network, config, layout):
    torch.manual_seed(0)
    theirs = tiny.stir(network(config(**tiny.EYES, **NAMES, attn_implementation="eager")))
    model = vitdemo.wrap(theirs, mean=0, std=1)
    assert (model.layout, usable_methods(model)) == (TokenLayout((4, 4), *layout), tiny.OF_A_VIT)
    wanted, traced = theirs(PIXELS[None], output_attentions=True), trace(model, PIXELS[None])
    torch.testing.assert_close(
        [traced.logits, *traced.attention], [wanted.logits, *wanted.attentions]
    )
    assert all(values.std() > 0 for values in maps_of(model, ATTENTION[:4]))


def test_torchvisions_vit_has_attention():
    network = tiny.stir(torchvision.models.VisionTransformer(32, 8, 2, 2, 16, 32, num_classes=3))
    model = vitdemo.wrap(network, size=32)
    assert model.layout == TokenLayout((4, 4), 1, "token")
    torch.testing.assert_close(trace(model, PIXELS[None]).logits, network(PIXELS[None]))


def test_tokens_in_another_order_are_not_drawn_as_patches():
    network = tiny.vit().network
    network.patch_embed.proj.register_forward_hook(lambda _, __, grid: grid.mT)
    assert vitdemo.wrap(nn.Sequential(network), size=32).layout is None


def test_a_timm_model_takes_timms_normalisation_unless_told_and_keeps_its_own_size():
    network = tiny.vit().network
    model, plain = vitdemo.wrap(network), vitdemo.wrap(network, mean=0, std=1)
    torch.testing.assert_close(model(PIXELS[None]), network((PIXELS[None] - 0.5) / 0.5))
    torch.testing.assert_close(plain(PIXELS[None]), network(PIXELS[None]))
    assert "timm's preprocessing for vit_tiny_patch16_224: a mean of 0.5" in model.notices[0]
    assert "a mean of" not in plain.notices[0]
    assert vitdemo.wrap(network, size=64).layout.grid == (8, 8)
    assert network.patch_embed.grid_size == (4, 4)


@pytest.mark.parametrize("origin", ["its folder", "its class", "an adapter"])
def test_a_transformers_model_takes_its_processor(origin, tmp_path):
    network, processor = families.built("ViTForImageClassification")
    if origin != "its class":
        processor = hf.ViTImageProcessor(image_mean=[0.2, 0.3, 0.4], image_std=[0.1] * 3)
        network.save_pretrained(tmp_path)
        processor.save_pretrained(tmp_path)
        network = type(network).from_pretrained(tmp_path)
    if origin == "an adapter":
        config = peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False)
        network = peft.get_peft_model(network, config).eval()
    model, photo = vitdemo.wrap(network), tiny.noise(size=(250, 300))
    wanted = network(**processor(photo, return_tensors="pt")).logits
    torch.testing.assert_close(model(model.view(photo)), wanted, atol=0.01, rtol=0)
    assert "a mean of" in model.notices[0]


@pytest.mark.parametrize("library", ["torchvision", "timm inside a class"])
def test_a_librarys_trained_network_is_asked_for_its_normalisation(library):
    if library == "torchvision":
        network = torchvision.models.VisionTransformer(32, 8, 1, 2, 16, 32, num_classes=3)
    else:
        network = nn.Sequential(tiny.vit().network)
    filters = next(weights.data for weights in network.parameters() if weights.ndim == 4)
    filters[:, 1] += filters[:, 0]  # as training does
    with pytest.raises(vitdemo.InputError, match=r"give mean=\(0.485"):
        vitdemo.wrap(network, size=32)
    assert vitdemo.wrap(network, size=32, mean=0, std=1).preprocess.mean == (0, 0, 0)
    assert vitdemo.wrap(nn.Sequential(Centred(), network), size=32).preprocess.mean == (0, 0, 0)


class Centred(nn.Module):
    def forward(self, pixels):
        return 2 * pixels - 1


def test_a_module_without_a_size_takes_that_of_its_images_if_they_have_one():
    layers = nn.Conv2d(3, 3, 4), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    model, wide = vitdemo.wrap(nn.Sequential(*layers)), tiny.noise(size=(16, 24))
    assert "24 × 16 px" in vitdemo.classify(model, [wide, wide]).notices[0]
    with pytest.raises(vitdemo.InputError, match="Give size= to wrap"):
        vitdemo.classify(model, [wide, tiny.noise()])


def test_a_mean_that_a_module_only_holds_is_not_taken_for_its_normalisation():
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 3))
    network.mean, network.std = [0.4] * 3, [0.2] * 3
    model = vitdemo.wrap(network, size=32, mean=network.mean, std=network.std)
    torch.testing.assert_close(model(PIXELS[None]), network((PIXELS[None] - 0.4) / 0.2))


@pytest.mark.parametrize(
    "labels", [{"b": 1, "c": 2, "a": 0}, {2: "c", 0: "a", 1: "b"}, "a,b,c", np.array(list("abc"))]
)
def test_labels_in_memory_go_by_their_numbers(labels):
    assert vitdemo.wrap(tiny.vit().network, labels).labels == ("a", "b", "c")


def test_a_timm_model_whose_head_was_swapped_by_hand_has_the_new_outputs():
    network = timm.create_model("test_resnet")
    network.fc = nn.Sequential(nn.Dropout(), nn.Linear(network.num_features, 2))
    assert vitdemo.wrap(network, ["a", "b"]).labels == ("a", "b")


class Detached(nn.Sequential):
    def forward(self, pixels):
        return super().forward(pixels.detach())


def test_a_module_gets_the_methods_that_it_can_have():
    layers = (nn.Flatten(), nn.Linear(3 * 32 * 32, 3))
    mlp, blind = (vitdemo.wrap(kind(*layers), size=32) for kind in (nn.Sequential, Detached))
    assert vitdemo.explain(mlp, PIXELS).method == "integrated-gradients"
    with pytest.raises(vitdemo.InputError, match="no grid of features, which grad-cam needs"):
        vitdemo.explain(mlp, PIXELS, "grad-cam")
    assert usable_methods(blind) == ["occlusion"]
    data = (PIXELS[None], [0])
    with pytest.raises(vitdemo.InputError, match="No gradient"):
        vitdemo.attack(blind, data)
    assert "was not attacked" in vitdemo.audit(blind, data).warnings[0]


@pytest.mark.parametrize(("outputs", "ending"), [(3, nn.Softmax(1)), (1, nn.Sigmoid())])
def test_probabilities_are_not_squashed_a_second_time(outputs, ending):
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, outputs), ending)
    model = vitdemo.wrap(network, size=32)
    found = model.probabilities(model(PIXELS[None]))[:, -outputs:]
    torch.testing.assert_close(found, network(PIXELS[None]))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("dress", [nn.DataParallel, torch.jit.script, nn.Module.double])
def test_wrappers_and_other_precisions_give_the_same_logits(dress):
    network = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten(), nn.Linear(64, 3))
    wanted, dressed = network(PIXELS[None]), dress(network)
    before = [(p.dtype, p.requires_grad) for p in dressed.parameters()]
    model = vitdemo.wrap(dressed, size=32)
    torch.testing.assert_close(model(PIXELS[None]), wanted)
    assert vitdemo.explain(model, PIXELS).map.shape == (8, 8)
    assert [(p.dtype, p.requires_grad) for p in dressed.parameters()] == before
