import json

import pytest
import torch
from timm.models.vision_transformer import VisionTransformer

import vitdemo
from tests import tiny
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.models import catalog
from vitdemo.models.files import checkpoint
from vitdemo.models.networks.cnn import CNN
from vitdemo.models.networks.vit import SelfAttention, ViT, ViTConfig, img_to_patch

SHIPPED = sorted(folder.name for folder in catalog.CHECKPOINTS.glob("*/"))


def test_patches_come_in_reading_order():
    images = torch.arange(2 * 3 * 4 * 6.0).view(2, 3, 4, 6)
    patches = img_to_patch(images, 2, flatten=False)
    assert patches.shape == (2, 6, 3, 2, 2)
    assert torch.equal(patches[1, 4], images[1, :, 2:4, 2:4])
    assert torch.equal(img_to_patch(images, 2), patches.flatten(2))


def test_the_plain_vit_gives_timms_logits():
    theirs = tiny.stir(VisionTransformer(**tiny.SMALL, mlp_ratio=2, num_classes=3))
    weights = theirs.state_dict()
    weights["patch_embed.proj.weight"] = weights["patch_embed.proj.weight"].flatten(1)
    ours = ViT(ViTConfig(size=32, patch=8, width=48, depth=2, heads=2), 3)
    ours.load_state_dict(weights)
    images = torch.randn(4, 3, 32, 32)
    torch.testing.assert_close(ours(images), theirs(images))


def test_attention_as_it_is_spelled_out_equals_the_fused_kernel(monkeypatch):
    model, images = tiny.vit("own"), torch.rand(2, 3, 32, 32)
    fused = model(images)
    monkeypatch.setattr(SelfAttention, "fused_attn", False)
    monkeypatch.delattr(torch.nn.functional, "scaled_dot_product_attention")
    torch.testing.assert_close(model(images), fused)


def test_without_positions_the_order_of_patches_does_not_matter():
    images = torch.rand(1, 3, 32, 32)
    rolled = images.roll(8, dims=3)
    blind, sighted = tiny.vit("own-no-positions"), tiny.vit("own")
    torch.testing.assert_close(blind(images), blind(rolled))
    assert not torch.allclose(sighted(images), sighted(rolled), atol=1e-3)


def test_fine_tuning_swaps_the_mlp_head_for_a_zero_linear_one():
    network = ViT(ViTConfig(mlp_head=True), 10)
    assert len(network.head) == 3
    network.reset_classifier(4)
    assert torch.equal(network(torch.rand(1, 3, 32, 32)), torch.zeros(1, 4))


def test_the_cnn_has_six_layers_and_about_4_8m_parameters():
    network = CNN(10)
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in network.modules()) == 6
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(4.8e6, rel=0.01)


def test_shipped_checkpoints_are_small_half_precision_and_in_the_catalog():
    assert len(SHIPPED) == 10
    sizes = [path.stat().st_size for path in catalog.CHECKPOINTS.glob("*/*")]
    assert max(sizes) < 10e6
    assert sum(sizes) < 50e6
    opens = {name.removesuffix("-2"): name for name in SHIPPED}  # the later folder sorts last
    for name, target in opens.items():
        assert catalog.CATALOG[name].source == str(catalog.CHECKPOINTS / target)
    for name in SHIPPED:
        folder = catalog.CHECKPOINTS / name
        assert {t.dtype for t in checkpoint.read_weights(folder).values()} <= {
            torch.half,
            torch.long,
        }
        scores = json.loads((folder / "config.json").read_bytes())["scores"]
        headline = "BLEU-4 {bleu_4:.3f}" if "bleu_4" in scores else "accuracy {accuracy:.1%}"
        assert headline.format(**scores) in (folder / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "least"), [("cifar10-vit", 15), ("cifar10-vit-robust", 13)])
def test_the_cifar_checkpoints_open_and_know_the_bundled_images(name, least):
    model = vitdemo.load(name)
    guesses = [
        model.labels[model(model.view(vitdemo.open_image(example.path))).argmax()] == example.label
        for example in open_set(BUNDLED).examples
    ]
    assert sum(guesses) >= least
