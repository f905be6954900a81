"""Every family gives its library's logits, or is refused by name. None differs in silence."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import timm
import torch
import torchvision
import transformers as hf

import vitdemo
from tests import families
from vitdemo.data.samples import PHOTOS
from vitdemo.explanations.methods import usable_methods

CAT = vitdemo.open_image(PHOTOS["cat"])
PICTURES = (CAT.resize((451, 300)), CAT.resize((240, 377)))
REFUSED = {
    "ImageGPTForImageClassification": "cannot be followed",  # it reads colours as words
    "ShieldGemma2ForImageClassification": "",  # it reads a prompt too
    "Siglip2ForImageClassification": "is not an image",  # it takes a list of patches
    "TextNetForImageClassification": "varies with the photo",
}
QUICK = ("MobileViTFor", "LevitForImageClassificationW", "DeiTForImageClassificationW", "Siglip2")
TIMM = ("test_vit", "test_resnet", "test_efficientnet", "test_convnext", "test_nfnet", "levit_128s")
TIMM += ("mobilevit_xxs", "swin_tiny_patch4_window7_224", "deit_tiny_distilled_patch16_224")
TIMM += ("eva02_tiny_patch14_224", "regnetx_002", "xcit_nano_12_p16_224", "mixer_s32_224")
TIMM += ("cait_xxs24_224", "coat_tiny", "convit_tiny", "crossvit_tiny_240", "efficientvim_m1")
TIMM += ("hiera_tiny_224", "pit_xs_224", "vit_tiny_r_s16_p8_224", "volo_d1_224")
TORCHVISION = ("squeezenet1_1", "shufflenet_v2_x0_5", "mobilenet_v3_small", "mobilenet_v2")
TORCHVISION += (
    "resnet18",
    "efficientnet_b0",
    "densenet121",
    "googlenet",
    "inception_v3",
    "alexnet",
)
TORCHVISION += ("regnet_y_400mf", "mnasnet0_5", "convnext_tiny", "swin_t", "vit_b_32")


def some_quick(names, is_quick):
    return [n if is_quick(n) else pytest.param(n, marks=pytest.mark.slow) for n in names]


def assert_same(model, theirs):
    for picture in PICTURES:
        wanted = theirs(picture)
        assert (model(model.view(picture)) - wanted).abs().max() < 0.01 * (
            wanted.max() - wanted.min()
        )


@pytest.mark.parametrize("name", some_quick(families.CLASSES, lambda name: name.startswith(QUICK)))
def test_transformers(name, tmp_path):
    try:
        network, processor = families.built(name)
    except ImportError as error:
        pytest.skip(f"{name} cannot be built here: {str(error).strip()[:60]}")
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    if name in REFUSED:
        with pytest.raises(vitdemo.InputError, match=f"{tmp_path.name}.*{REFUSED[name]}"):
            vitdemo.load(tmp_path, device="cpu")
        return
    model = vitdemo.load(tmp_path, device="cpu")
    assert_same(model, lambda photo: network(processor(photo, return_tensors="pt").pixel_values)[0])


def test_nine_in_ten_of_them_open():
    assert len(REFUSED.keys() & families.CLASSES.keys()) <= len(families.CLASSES) / 10


@pytest.mark.parametrize("arch", some_quick(TIMM, lambda name: name in TIMM[:3]))
def test_timm(arch, tmp_path):
    network = timm.create_model(arch, num_classes=5)
    config = timm.data.resolve_model_data_config(network)
    families.lively(network, side=config["input_size"][1])
    torch.save(network.state_dict(), tmp_path / "best.pth")
    model, transform = (
        vitdemo.load(tmp_path / "best.pth", arch=arch),
        timm.data.create_transform(**config),
    )
    assert_same(model.cpu(), lambda photo: network(transform(photo)[None]))
    if "grad-cam" in usable_methods(model):
        pixels = model.view(CAT).requires_grad_()
        features, logits = model.feature_map(pixels)
        assert torch.autograd.grad(logits[0, 0], features)[0].any()


@pytest.mark.parametrize("arch", some_quick(TORCHVISION, lambda name: name in TORCHVISION[:2]))
def test_torchvision(arch, tmp_path):
    transform = torchvision.models.get_model_weights(arch).IMAGENET1K_V1.transforms()
    options = {"init_weights": False} if arch in ("googlenet", "inception_v3") else {}
    network = torchvision.models.get_model(arch, num_classes=5, **options)
    families.lively(network, side=transform.crop_size[0])
    torch.save(network.state_dict(), tmp_path / "best.pth")
    answer = ":transform_input=False" if options else ""
    model = vitdemo.load(tmp_path / "best.pth", arch=f"torchvision:{arch}{answer}", device="cpu")
    assert_same(model, lambda photo: network(transform(photo)[None]))
    if arch == "vit_b_32":
        assert vitdemo.explain(model, CAT, "rollout").grid == (7, 7)


SQUARE = {"height": 32, "width": 32}
PROCESSORS = {
    "no rescaling": hf.ViTImageProcessor(
        size=SQUARE, do_rescale=False, image_mean=[120.0] * 3, image_std=[60.0] * 3
    ),
    "no normalising": hf.ViTImageProcessor(size=SQUARE, do_normalize=False, resample=0),
    "twice": hf.EfficientNetImageProcessor(size=SQUARE, rescale_offset=True),
    "blue first": hf.MobileViTImageProcessor(size={"shortest_edge": 37}, crop_size=SQUARE),
    "its own crop": hf.PoolFormerImageProcessor(
        size={"shortest_edge": 32}, crop_size=SQUARE, resample=1
    ),
    "padded": hf.BitImageProcessor(size={"shortest_edge": 24}, crop_size=SQUARE),
}


@pytest.mark.parametrize("kind", PROCESSORS)
def test_a_processor_is_followed_whatever_it_does(kind, tmp_path):
    network, processor = (
        families.built("ViTForImageClassification", image_size=32, patch_size=8)[0],
        PROCESSORS[kind],
    )
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    model = vitdemo.load(tmp_path, device="cpu")
    assert_same(model, lambda photo: network(**processor(photo, return_tensors="pt")).logits)
    assert any("a way of its own" in notice for notice in model.notices) == (kind == "padded")


def test_models_that_load_at_the_same_time_keep_their_tied_weights(saved):
    folder = saved("blip")
    with ThreadPoolExecutor(4) as threads:
        models = list(threads.map(partial(vitdemo.load, device="cpu"), [folder] * 12))
    assert len({len(list(model.parameters())) for model in models}) == 1
