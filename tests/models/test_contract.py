"""One contract, over the catalog and a model of every adapter."""

import shutil

import peft
import pytest
import timm
import torch
import torchvision
import transformers as hf
from torch import nn

import vitdemo
from tests import families, tiny
from vitdemo.models import adapters
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import CATALOG, CHECKPOINTS
from vitdemo.models.zero_shot import ZeroShot

OWN_CLASS = """
from torch import nn
def net():
    return nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3))
"""


def assert_keeps_the_contract(model):
    pixels = torch.rand(3, 3, *model.preprocess.size, generator=torch.Generator().manual_seed(1))
    assert not model.training and not any(each.requires_grad for each in model.parameters())
    if isinstance(model, Captioner):
        run = model.encode
        assert model.text(model.tokens("dog")).replace(" ", "") == "dog"
    else:
        run = model = model.with_labels(tiny.LABELS) if isinstance(model, ZeroShot) else model
    with torch.no_grad():
        together, alone = run(pixels), run(pixels[1:2])
    assert len(together) == 3
    torch.testing.assert_close(alone, together[1:2], atol=2e-3, rtol=1e-3)
    if isinstance(model, Captioner) or not model.labels:
        return

    assert (together.shape[1], model.random) == (len(model.labels), False)
    if not model.independent_scores:
        torch.testing.assert_close(model.probabilities(together).sum(1), torch.ones(3))
    features, logits = model.feature_map(pixels[1:2].requires_grad_())
    torch.testing.assert_close(logits, alone, atol=2e-3, rtol=1e-3)
    assert torch.autograd.grad(logits[0, -1], features)[0].any()


def in_catalog(name, entry):
    is_shipped = entry.source.startswith(str(CHECKPOINTS)) and not entry.base
    return pytest.param(name, marks=[] if is_shipped else [pytest.mark.weights, pytest.mark.slow])


@pytest.mark.parametrize("name", [in_catalog(*item) for item in CATALOG.items()])
def test_the_catalog(real, name):
    assert_keeps_the_contract(real(name))


def weights_of(network, folder, **options):
    torch.save(families.lively(network).state_dict(), folder / "best.pth")
    return vitdemo.load(folder / "best.pth", device="cpu", **options)


def users_code(saved, folder):
    (folder / "net.py").write_text(OWN_CLASS)
    exec(OWN_CLASS, names := {})
    return weights_of(names["net"](), folder, arch=f"{folder}/net.py:net", size=16, mean=0, std=1)


def peft_adapter(saved, folder):
    base = hf.ViTForImageClassification.from_pretrained(saved("vit"))
    peft.get_peft_model(base, peft.LoraConfig(target_modules=["q_proj"])).save_pretrained(folder)
    return vitdemo.load(folder, device="cpu")


def folder_of(kind):
    return lambda saved, _: vitdemo.load(saved(kind), device="cpu")


BY_ADAPTER = {
    "own": lambda *_: vitdemo.wrap(tiny.vit("own").network),
    "peft": peft_adapter,
    **{
        f"transformers {kind}": folder_of(kind)
        for kind in ("vit", "resnet", "dinov2", "clip", "siglip", "blip")
    },
    "timm_models": folder_of("timm"),
    "timm_weights": lambda _, folder: weights_of(
        timm.create_model("test_resnet", num_classes=3), folder, arch="test_resnet"
    ),
    "torchvision": lambda _, folder: weights_of(
        torchvision.models.squeezenet1_1(num_classes=3), folder, arch="squeezenet1_1", size=64
    ),
    "open_clip": lambda _, folder: vitdemo.load(tiny.save_open_clip(folder), device="cpu"),
    "users_code": users_code,
    "generic": lambda *_: vitdemo.wrap(nn.Sequential(tiny.swin().network), size=32),
}


@pytest.mark.parametrize("case", BY_ADAPTER)
def test_every_adapter(case, saved, tmp_path):
    assert_keeps_the_contract(BY_ADAPTER[case](saved, tmp_path))


def test_no_adapter_is_left_out():
    tested = {f".{case.split()[0]}" for case in BY_ADAPTER}
    assert tested == {adapter.path for adapter in (*adapters.ADAPTERS, adapters.ANY_MODULE)}


@pytest.mark.parametrize("kind", ["clip", "siglip", "blip"])
def test_a_folder_without_its_tokenizer_is_refused(saved, tmp_path, kind):
    folder = shutil.copytree(
        saved(kind), tmp_path / "bare", ignore=shutil.ignore_patterns("token*")
    )
    with pytest.raises(vitdemo.InputError, match=r"(?i)tokenizer"):
        vitdemo.load(folder)


@pytest.mark.parametrize("vocabulary", [20, 1000])
def test_another_models_tokenizer_is_refused(saved, tmp_path, vocabulary):
    folder = shutil.copytree(saved("clip"), tmp_path / "mixed")
    config = hf.AutoConfig.from_pretrained(folder)
    config.text_config.vocab_size = vocabulary
    hf.CLIPModel(config).save_pretrained(folder)
    with pytest.raises(vitdemo.InputError, match="is not its own: it has 32 tokens"):
        vitdemo.load(folder)


def test_labels_that_a_tokenizer_reads_alike_are_refused(saved):
    with pytest.raises(vitdemo.InputError, match='cannot tell "猫" from "狗"'):
        vitdemo.load(saved("clip"), labels=["猫", "狗"])
