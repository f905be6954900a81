"""Tiny random models of the real classes, saved as their libraries save them."""

import json
import string

import timm
import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from vitdemo.explanations.catalog import METHODS
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import ImageModel
from vitdemo.models.networks.vit import ViT, ViTConfig
from vitdemo.models.preprocess import Preprocess
from vitdemo.models.trained_captioner import (
    SPECIAL,
    CaptionerCheckpoint,
    DecoderConfig,
    TrainedCaptioner,
)

LABELS = ("red", "green", "blue")
OF_A_VIT = [name for name in METHODS if name != "read-out"]  # which needs words
SMALL = {"img_size": 32, "patch_size": 8, "depth": 2, "embed_dim": 48, "num_heads": 2}
TOWER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
EYES = {**TOWER, "image_size": 32, "patch_size": 8}

# name: (timm architecture, its options, prefix tokens, pooling)
TIMM_VITS = {
    "plain": ("vit_tiny_patch16_224", {}, 1, "token"),
    "wide": ("vit_tiny_patch16_224", {"img_size": (32, 56)}, 1, "token"),
    "distilled": ("deit_tiny_distilled_patch16_224", {}, 2, "token"),
    "deit3": ("deit3_small_patch16_224", {}, 1, "token"),
    "registers": ("vit_small_patch14_reg4_dinov2", {}, 5, "token"),
    "register-only": ("vit_wee_patch16_reg1_gap_256", {}, 1, "mean"),
    "no-cls": ("vit_base_patch16_gap_224", {}, 0, "mean"),
    "attention-pool": ("vit_base_patch16_siglip_224", {}, 0, "attention"),
    "eva": ("eva02_tiny_patch14_224", {}, 1, "mean"),
    "dinov3": ("vit_small_patch16_dinov3", {}, 5, "mean"),
    "pe-core": ("vit_pe_core_tiny_patch16_384", {}, 1, "attention"),
    "beit": ("beit_base_patch16_224", {}, 1, "mean"),
}
OWN_VITS = {
    "own": {},
    "own-post-norm": {"post_norm": True},
    "own-depthwise": {"depthwise": True, "mlp_head": True},
    "own-no-positions": {"positions": False},
}


def stir(network):
    """Fresh heads and layer scales start at or near zero, which would hide every gradient."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.08 * torch.randn(parameter.shape, generator=generator)
    return network.eval().requires_grad_(False)


def wrap(network, size=(32, 32), labels=LABELS, name="tiny"):
    return TimmClassifier(name, stir(network), Preprocess(size, size), labels).eval()


def vit(variant="plain", labels=LABELS):
    torch.manual_seed(0)
    if variant in OWN_VITS:
        return wrap(ViT(ViTConfig(32, 8, 48, 2, 2, **OWN_VITS[variant]), len(labels)))
    architecture, options, *_ = TIMM_VITS[variant]
    network = timm.create_model(architecture, num_classes=len(labels), **SMALL | options)
    return wrap(network, tuple(network.patch_embed.img_size), labels)


def resnet():
    torch.manual_seed(0)
    return wrap(timm.create_model("test_resnet", num_classes=3), (64, 64))


def swin():
    torch.manual_seed(0)
    options = {"img_size": 32, "embed_dim": 16, "depths": (1, 1), "num_heads": (2, 2)}
    return wrap(timm.create_model("swin_tiny_patch4_window7_224", num_classes=3, **options))


class Linear(ImageModel):
    """Two classes, whose margin is `scale * (w · normalised pixels + bias)`."""

    def __init__(self, *, scale=1.0, bias=0.0, mean=0.5, std=0.5, rounds=False):
        preprocess = Preprocess((8, 8), (8, 8), mean=(mean,) * 3, std=(std,) * 3)
        super().__init__("linear", preprocess, ("yes", "no"))
        self.w = torch.randn(3, 8, 8, generator=torch.Generator().manual_seed(0))
        self.scale, self.bias, self.rounds = scale, bias, rounds

    def forward(self, pixels):
        pixels = (pixels * 255).round() / 255 if self.rounds else pixels
        lead = self.scale * ((self.normalise(pixels) * self.w).sum((1, 2, 3)) + self.bias)
        return torch.stack([lead, torch.zeros_like(lead)], 1)


def noise(seed=0, size=(32, 32)):
    levels = torch.randint(256, (*size, 3), generator=torch.Generator().manual_seed(seed))
    return Image.fromarray(levels.byte().numpy())


def photos(count=12, seed=0, size=8):
    """Whole levels, far enough from black and white that no attack is clipped."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(40, 215, (count, 3, size, size), generator=generator) / 255


def colour_folders(root, count=8, classes=LABELS, size=(32, 32)):
    """Class folders that are easy to learn: noise with a tint of the class's colour."""
    for number, name in enumerate(classes):
        (root / name).mkdir(parents=True)
        tint = Image.new("RGB", size[::-1], LABELS[number % 3])
        for index in range(count):
            Image.blend(noise(100 * number + index, size), tint, 0.5).save(
                root / name / f"{index}.png"
            )
    return root


def save_timm(folder, variant="plain"):
    architecture, options, *_ = TIMM_VITS[variant]
    config = {"label_names": list(LABELS)}
    network = vit(variant).network
    assert network.pretrained_cfg["architecture"] == architecture
    arguments = SMALL | options
    timm.models.save_for_hf(network, folder, config, arguments, safe_serialization=True)
    return folder


OPEN_CLIP = {
    "embed_dim": 16,
    "vision_cfg": {"image_size": 32, "patch_size": 8, "layers": 2, "width": 32, "head_width": 16},
    "text_cfg": {"width": 16, "heads": 2, "layers": 1},
}


def save_open_clip(folder):
    import open_clip

    torch.manual_seed(0)
    torch.save(open_clip.CLIP(**OPEN_CLIP).state_dict(), folder / "open_clip_pytorch_model.bin")
    stored = {"model_cfg": OPEN_CLIP, "preprocess_cfg": {"mean": [0.4] * 3, "std": [0.3] * 3}}
    (folder / "open_clip_config.json").write_text(json.dumps(stored))
    return folder


def _letters():
    """A tokenizer of single characters. 0 pads, 1 begins and 2 ends."""
    vocabulary = ["<pad>", "<s>", "</s>", "<unk>", *string.ascii_lowercase, " ", "."]
    core = Tokenizer(models.WordLevel({t: i for i, t in enumerate(vocabulary)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    ends = [("<s>", 1), ("</s>", 2)]
    core.post_processor = processors.TemplateProcessing(single="<s> $A </s>", special_tokens=ends)
    names = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, **names)


def save_transformers(folder, kind):
    torch.manual_seed(0)
    square = {"height": 32, "width": 32}
    words = {**TOWER, "vocab_size": 32, "max_position_embeddings": 40}
    words |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    names = {"id2label": dict(enumerate(LABELS))}
    cropping = {"size": {"shortest_edge": 36}, "crop_size": square}
    if kind == "vit":
        network = hf.ViTForImageClassification(hf.ViTConfig(**EYES, **names))
        parts = [hf.ViTImageProcessor(size=square)]
    elif kind == "dinov2":  # trained at another size, so its positions are resampled
        network = hf.Dinov2Model(hf.Dinov2Config(**EYES | {"image_size": 72}))
        parts = [hf.BitImageProcessor(**cropping)]
    elif kind == "dinov2-registers":
        config = hf.Dinov2WithRegistersConfig(**EYES | {"image_size": 72})
        network, parts = hf.Dinov2WithRegistersModel(config), [hf.BitImageProcessor(**cropping)]
    elif kind == "resnet":
        config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], **names)
        network = hf.ResNetForImageClassification(config)
        parts = [hf.ConvNextImageProcessor(size={"shortest_edge": 32})]
    elif kind == "clip":
        network = hf.CLIPModel(hf.CLIPConfig(text_config=words, vision_config=EYES))
        parts = [hf.CLIPImageProcessor(**cropping), _letters()]
    elif kind == "siglip":
        network = hf.SiglipModel(hf.SiglipConfig(text_config=words, vision_config=EYES))
        parts = [hf.SiglipImageProcessor(size=square), _letters()]
    else:
        words |= {"sep_token_id": 2, "encoder_hidden_size": 32}
        config = hf.BlipConfig(text_config=words, vision_config=EYES)
        network = hf.BlipForConditionalGeneration(config)
        with torch.no_grad():  # so that captions end, and at differing lengths
            for parameter in network.parameters():
                parameter += 0.3 * torch.randn_like(parameter)
            network.text_decoder.cls.predictions.bias[2] += 5
        parts = [hf.BlipProcessor(hf.BlipImageProcessor(size=square), _letters())]
    for part in (stir(network), *parts):
        part.save_pretrained(folder)
    return folder


def captioned_colours(root, count=6):
    """Tinted noise, with a `captions.csv` that names each image's colour in two lengths."""
    rows = ["image,caption"]
    for image in sorted(colour_folders(root, count).rglob("*.png")):
        name, colour = image.relative_to(root).as_posix(), image.parent.name
        rows += [f"{name},A {colour} square.", f'{name},"A {colour} square, with some noise"']
    (root / "captions.csv").write_text("\n".join(rows))
    return root


def captioner(kind="transformer", base=None):
    torch.manual_seed(0)
    shape = DecoderConfig(kind, dropout=0, side=3, width=16, depth=2, heads=2)
    config = CaptionerCheckpoint("tiny", shape, (*SPECIAL, *LABELS, "a", "square"))
    model = TrainedCaptioner("tiny", config, base or vit())
    stir(model.decoder)
    return model.eval()
