"""A tiny model of each image-classification class in transformers, with its default processor."""

import torch
import transformers as hf
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES

CLASSES = {
    name: kind
    for kind, names in MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES.items()
    for name in ([names] if isinstance(names, str) else names)
}
TOWER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
FOUR, ONES = [8, 16, 32, 64], [1, 1, 1, 1]
SWIN = {"embed_dim": 8, "depths": ONES, "num_heads": [1, 2, 2, 4]}
PYRAMID = {"hidden_sizes": FOUR, "depths": ONES, "num_attention_heads": [1, 2, 2, 4]}
PERCEIVER = {"num_latents": 8, "d_latents": 32, "num_self_attends_per_block": 1, "image_size": 224}
PERCEIVER |= {"num_self_attention_heads": 2, "num_cross_attention_heads": 1}
SMALL = {
    **dict.fromkeys(["beit", "data2vec-vision", "deit", "ijepa", "vit", "vit_msn"], TOWER),
    **dict.fromkeys(["dinov2", "dinov2_with_registers"], TOWER),
    **{kind: {"vision_config": TOWER} for kind in ("clip", "metaclip_2", "siglip", "siglip2")},
    **dict.fromkeys(["swin", "swinv2", "donut-swin", "hiera", "dinat"], SWIN),
    **dict.fromkeys(
        ["convnext", "convnextv2", "poolformer"], {"hidden_sizes": FOUR, "depths": ONES}
    ),
    **dict.fromkeys(["pvt", "pvt_v2", "segformer"], PYRAMID),
    **dict.fromkeys(["resnet", "regnet"], {"hidden_sizes": [64] * 4, "depths": ONES}),
    **dict.fromkeys(["mobilenet_v1", "mobilenet_v2"], {"depth_multiplier": 0.25}),
    "bit": {"hidden_sizes": [128] * 4, "depths": ONES},
    "cvt": {"embed_dim": [8, 16, 32], "depth": [1, 2, 3], "num_heads": [1, 2, 2]},
    "efficientnet": {"width_coefficient": 0.5, "depth_coefficient": 0.3, "hidden_dim": 640},
    "focalnet": {"embed_dim": 8, "depths": ONES},
    "imagegpt": {"n_embd": 16, "n_layer": 1, "n_head": 2},
    "levit": {"depths": [1, 1, 1]},
    "mobilevitv2": {"width_multiplier": 0.25},
    "perceiver": PERCEIVER,
    "shieldgemma2": {
        "vision_config": TOWER,
        "text_config": TOWER | {"vocab_size": 99, "num_key_value_heads": 1},
    },
    "swiftformer": {"depths": ONES},
    "timm_wrapper": {"architecture": "test_vit", "pretrained_cfg": {"input_size": (3, 160, 160)}},
}
OWN_WIDTHS = {"Learned": 512, "Fourier": 261, "ConvProcessing": 322}  # of Perceiver's inputs
# transformers maps no processor to these. Their published checkpoints use the ones given here.
PROCESSORS = {
    "dinov2_with_registers": hf.BitImageProcessor,
    "hgnet_v2": hf.ConvNextImageProcessorPil,
}


def lively(model, channels=3, side=64):
    """Seeded weights under which a wrong input shows in the logits, and batch norms to fit."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weights in model.parameters():
            noise = torch.randn(weights.shape, generator=generator)
            usual = weights[0].numel() ** -0.5 * noise if weights.ndim > 1 else 0.05 * noise
            weights.copy_(1 + usual if weights.ndim == 1 and weights.mean() > 0.5 else usual)
        norms = [m for m in model.modules() if isinstance(m, torch.nn.modules.batchnorm._BatchNorm)]
        for norm in norms:
            norm.momentum = None
        if norms:
            coarse = torch.randn(4, channels, 6, 6, generator=generator)
            model.train()(torch.nn.functional.interpolate(coarse, side, mode="bilinear"))
    return model.eval().requires_grad_(False)


def built(name, **changes):
    """The model and its processor."""
    kind = CLASSES[name]
    width = OWN_WIDTHS.get(name.removeprefix("PerceiverForImageClassification"))
    options = SMALL.get(kind, {}) | ({"d_model": width} if width else {}) | changes
    config = hf.CONFIG_MAPPING[kind](**options | {"num_labels": 5})
    if kind == "timm_wrapper":
        processor = hf.TimmWrapperImageProcessor(config.pretrained_cfg, config.architecture)
    elif kind == "imagegpt":
        processor = hf.ImageGPTImageProcessor(clusters=torch.rand(8, 3).tolist())
    else:
        own = (
            {"pil": PROCESSORS[kind]}
            if kind in PROCESSORS
            else hf.IMAGE_PROCESSOR_MAPPING[type(config)]
        )
        processor = (own.get("pil") or own["torchvision"])()
    return lively(
        getattr(hf, name)(config), config.to_dict().get("num_channels", 3), 224
    ), processor
