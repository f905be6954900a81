"""Models as people have them: changed heads, their own classes, adapters, and odd pickles."""

import argparse
import shutil
from collections import deque
from functools import partial

import open_clip
import peft
import pytest
import timm
import torch
import torchvision
import transformers as hf
from torch import nn
from torchvision import transforms

import vitdemo
from tests import families, tiny
from tests.models.test_families import CAT, assert_same
from vitdemo.explanations.methods import usable_methods

load = partial(vitdemo.load, device="cpu")


def small(**options):
    return families.lively(timm.create_model("test_vit", **{"num_classes": 3} | options))


def as_timm(network, **changes):
    config = timm.data.resolve_model_data_config(network) | changes
    mode = "L" if len(config["mean"]) == 1 else "RGB"
    return lambda photo: network(timm.data.create_transform(**config)(photo.convert(mode))[None])


@pytest.fixture
def file(tmp_path):
    def saved(contents, **options):
        torch.save(contents, tmp_path / "best.pth", **options)
        return tmp_path / "best.pth"

    return saved


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_checkpoint_gives_its_weights_whatever_else_it_holds(file, protocol, is_zip, tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    network = small()
    others = [nn.CrossEntropyLoss(torch.ones(3)), deque([1.0], 5), partial(max, 1), {1}, Touches()]
    stored = {"model": network.state_dict(), **dict(enumerate(others))}
    path = file(stored, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    assert_same(load(path, arch="test_vit"), as_timm(network))
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore")
def test_torchscript_is_code_and_is_refused(tmp_path):
    torch.jit.script(nn.Linear(1, 1)).save(tmp_path / "traced.pt")
    with pytest.raises(vitdemo.InputError, match="TorchScript"):
        load(tmp_path / "traced.pt", arch="test_vit")


def test_what_timms_script_recorded_is_honoured(file):
    network = small(img_size=(64, 96), in_chans=1, global_pool="max", num_heads=4)
    used = {
        "mean": [0.3],
        "std": [0.1],
        "crop_pct": 0.83,
        "crop_mode": "squash",
        "interpolation": "bilinear",
    }
    args = argparse.Namespace(model="test_vit", input_size=[1, 64, 96], gp="max", **used)
    args.model_kwargs = {"num_heads": 4}
    model = load(file({"state_dict": network.state_dict(), "args": args}))
    assert_same(model, as_timm(network, input_size=(1, 64, 96), **used))
    assert not any("Assumed" in notice for notice in model.notices)
    for harmful in ({"checkpoint_path": "other"}, {"pretrained_cfg_overlay": {"file": "x"}}):
        args.model_kwargs = harmful
        with pytest.raises(vitdemo.InputError, match="cannot be honoured"):
            load(file({"state_dict": network.state_dict(), "args": args}))


@pytest.mark.parametrize(
    ("given", "config"),
    [
        ({"crop": 0.81}, {"crop_pct": 0.81}),
        (
            {"resize": "squash", "interpolation": "nearest"},
            {"crop_pct": 1, "crop_mode": "squash", "interpolation": "nearest"},
        ),
        (
            {"size": "96x48", "resize": "squash"},
            {"input_size": (3, 96, 48), "crop_pct": 1, "crop_mode": "squash"},
        ),
    ],
)
def test_the_input_can_be_told(file, given, config):
    network = small(img_size=config.get("input_size", (3, 160, 160))[1:])
    assert_same(
        load(file(network.state_dict()), arch="test_vit", **given), as_timm(network, **config)
    )


def test_a_normalising_layer_inside_is_applied_once(file):
    network, mean, std = small(), (0.2, 0.3, 0.4), (0.1, 0.2, 0.3)
    inside = {"0.mean": torch.tensor(mean), "0.std": torch.tensor(std)}
    path = file(inside | network.state_dict(prefix="1."))
    for given in ({}, {"mean": mean, "std": std}, {"mean": 0, "std": 1}):
        assert_same(load(path, arch="test_vit", **given), as_timm(network, mean=mean, std=std))
    with pytest.raises(vitdemo.InputError, match="normalises its input itself"):
        load(path, arch="test_vit", mean=0.5)
    module = nn.Sequential(transforms.Normalize(mean, std), network)
    model = vitdemo.wrap(module, size=160, mean=mean, std=std)
    torch.testing.assert_close(model(model.noise()), module(model.noise()))


def test_a_head_may_be_a_small_sequential(file):
    network = timm.create_model("test_vit")
    network.head = nn.Sequential(
        nn.Dropout(), nn.Linear(64, 9), nn.GELU(), nn.LayerNorm(9), nn.Linear(9, 4)
    )
    path = file(families.lively(network).state_dict())
    with pytest.raises(vitdemo.InputError, match='arch="test_vit:head_activation=relu"'):
        load(path, arch="test_vit")
    with pytest.raises(vitdemo.InputError, match='no setting "activation"'):
        load(path, arch="test_vit:activation=gelu")
    model = load(path, arch="test_vit:head_activation=gelu")
    assert_same(model, as_timm(network))
    assert len(model.labels) == 4

    network = torchvision.models.mobilenet_v3_small()
    network.classifier = nn.Sequential(nn.Dropout(), nn.Linear(576, 2))
    model = load(file(families.lively(network).state_dict()), arch="mobilenet_v3_small")
    transform = torchvision.models.MobileNet_V3_Small_Weights.DEFAULT.transforms()
    assert_same(model, lambda photo: network(transform(photo)[None]))


OWN_CLASS = """
import timm, torch
class Net(torch.nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.trunk = timm.create_model("test_vit", num_classes=0)
        self.top = torch.nn.Linear(64, num_classes)
    def forward(self, x):
        return self.top(self.trunk(x).tanh())
"""


def test_her_own_class_runs_only_when_she_names_it(file, tmp_path):
    (tmp_path / "net.py").write_text(OWN_CLASS)
    exec(OWN_CLASS, names := {})
    network, arch = families.lively(names["Net"](4)), f"{tmp_path / 'net.py'}:Net"
    path = file({"arch": arch, "weights": network.state_dict()})
    with pytest.raises(vitdemo.InputError, match=r"Give its mean= and std=.* Give its size="):
        load(path, arch=arch)
    with pytest.raises(vitdemo.InputError, match="Give its mean= and std="):
        load(path, arch=arch, size=160)
    model = load(path, arch=arch, size=160, mean=0, std=1)
    torch.testing.assert_close(model(model.noise()), network(model.noise()))
    assert "rollout" in usable_methods(model)
    with pytest.raises(vitdemo.InputError, match="does not say what model it is"):
        load(path)
    with pytest.raises(vitdemo.InputError, match='no class or function called "Other"'):
        load(path, arch=arch.replace(":Net", ":Other"))


OWN_NORMALISING_CLASS = """
import torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.full((3, 1, 1), 0.4))
        self.register_buffer("std", torch.full((3, 1, 1), 0.2))
        self.conv, self.fc = torch.nn.Conv2d(3, 5, 8, 8), torch.nn.Linear(5, 3)
    def forward(self, x):
        features = self.conv((x - self.mean) / self.std).relu().mean((2, 3))
        return features, self.fc(features)
"""


def test_her_class_may_normalise_itself_and_give_its_features_too(file, tmp_path):
    (tmp_path / "net.py").write_text(OWN_NORMALISING_CLASS)
    exec(OWN_NORMALISING_CLASS, names := {})
    network, pixels = names["Net"](), tiny.photos(1, size=16)
    options = {"arch": f"{tmp_path / 'net.py'}:Net", "size": 16, "labels": "a,b,c"}
    best = vitdemo.classify(file(network.state_dict()), pixels, **options).top[0]
    assert best.probability == pytest.approx(network(pixels)[1].softmax(1).max().item(), abs=1e-5)


@pytest.mark.parametrize(
    "arch", ["googlenet", pytest.param("inception_v3", marks=pytest.mark.slow)]
)
def test_an_inception_is_asked_whether_it_transforms_its_input(file, arch):
    transform = torchvision.models.get_model_weights(arch).IMAGENET1K_V1.transforms()
    settings = {"init_weights": False, "aux_logits": False, "transform_input": True}
    network = families.lively(
        torchvision.models.get_model(arch, num_classes=3, **settings), side=96
    )
    path = file(network.state_dict())
    with pytest.raises(vitdemo.InputError, match=f"{arch}:transform_input=True"):
        load(path, arch=arch, mean=transform.mean, std=transform.std)
    model = load(path, arch=f"{arch}:transform_input=True")
    assert_same(model, lambda photo: network(transform(photo)[None]))


def through(network, processor):
    return lambda photo: network(**processor(photo, return_tensors="pt")).logits


def test_a_trainers_checkpoint_takes_the_processor_above_it_or_the_default(tmp_path):
    network, _ = families.built("ViTForImageClassification", image_size=64)
    network.save_pretrained(folder := tmp_path / "checkpoint-500")
    model, size = load(folder), {"height": 64, "width": 64}
    assert_same(model, through(network, hf.ViTImageProcessor(size=size)))
    assert "ViTImageProcessor's defaults are assumed" in model.notices[0]
    (processor := hf.ViTImageProcessor(size=size, image_std=[0.2] * 3)).save_pretrained(tmp_path)
    assert_same(load(folder), through(network, processor))


def test_a_subclass_with_layers_of_its_own_is_not_loaded_without_them(tmp_path):
    class DeeperForImageClassification(hf.ViTForImageClassification):
        def __init__(self, config):
            super().__init__(config)
            self.neck = nn.Linear(config.hidden_size, config.hidden_size)

    DeeperForImageClassification(hf.ViTConfig(**tiny.EYES)).save_pretrained(tmp_path)
    with pytest.raises(vitdemo.InputError, match=r"also has neck\.bias"):
        load(tmp_path)


def test_a_peft_adapter_with_a_new_head_follows_its_base_when_both_move(tmp_path):
    base, processor = families.built("ViTForImageClassification")
    for part in (base, processor):
        part.save_pretrained(tmp_path / "old/base")

    def adapted(**options):
        fresh = type(base).from_pretrained(
            tmp_path / "old/base", num_labels=3, ignore_mismatched_sizes=True
        )
        config = peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False, **options)
        return peft.get_peft_model(fresh, config).eval()

    adapted().save_pretrained(tmp_path / "old/headless")
    (tuned := adapted(modules_to_save=["classifier"])).save_pretrained(tmp_path / "old/adapter")
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert_same(load(tmp_path / "new/adapter"), through(tuned, processor))
    shutil.rmtree(tmp_path / "new/base")
    base.base_model.save_pretrained(tmp_path / "new/base")
    with pytest.raises(vitdemo.InputError, match=r"nor its base holds classifier\.bias"):
        load(tmp_path / "new/headless")


def test_open_clips_weights_are_asked_for_quick_gelu_and_its_names_are_not(file, monkeypatch):
    for name, quick in (("ViT-Tiny", False), ("ViT-Tiny-quickgelu", True)):
        config = tiny.OPEN_CLIP | {"quick_gelu": quick}
        monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, name, config)
    network = tiny.stir(open_clip.create_model("ViT-Tiny-quickgelu"))
    path = file(network.state_dict())
    published = {"openai": open_clip.pretrained._pcfg(file=str(path), quick_gelu=True)}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "ViT-Tiny", published)
    with pytest.raises(vitdemo.InputError, match="ViT-Tiny:quick_gelu=True"):
        load(path, arch="ViT-Tiny")

    words = open_clip.tokenize([f"a photo of a {label}." for label in tiny.LABELS])
    for name, arch in ((path, "ViT-Tiny:quick_gelu=True"), ("ViT-Tiny:openai", None)):
        model = load(name, arch=arch, labels=tiny.LABELS)
        wanted = network.get_logits(model.normalise(model.noise()), words)[0]
        torch.testing.assert_close(model(model.noise()), wanted, atol=1e-4, rtol=0)


def test_an_open_clip_folder_is_a_zero_shot_model_with_attention(tmp_path):
    tiny.save_open_clip(tmp_path)
    network, _, transform = open_clip.create_model_and_transforms(f"local-dir:{tmp_path}")
    words = open_clip.tokenize([f"a photo of a {label}." for label in tiny.LABELS])
    model = load(tmp_path, labels=tiny.LABELS)
    assert_same(model, lambda photo: network.eval().get_logits(transform(photo)[None], words)[0])
    assert vitdemo.explain(model, CAT, "legrad").grid == (4, 4)
    with pytest.raises(vitdemo.InputError, match="Try ViT-B-32:openai"):
        load("ViT-B-32")
