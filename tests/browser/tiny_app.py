"""The real app, with tiny random models under the names of the pretrained ones.

python -m tests.browser.tiny_app FOLDER_FOR_THE_MODELS [the app's flags]
"""

import sys
from dataclasses import replace
from pathlib import Path

import timm
import torch

from tests import tiny
from tests.app.tiny_catalog import stand_ins
from vitdemo import cli
from vitdemo.app.serving import queues
from vitdemo.models.catalog import CATALOG


def save_thin_vit(folder):
    """ViT-B/16's patches, layers, heads and classes, so that its views have their real size."""
    torch.manual_seed(0)
    shape = {"embed_dim": 48, "num_heads": 12}
    network = tiny.stir(timm.create_model("vit_base_patch16_224", **shape))
    timm.models.save_for_hf(network, folder, model_args=shape, safe_serialization=True)


def folder_of(kind):
    folder = models / kind
    if not folder.exists():
        if kind == "thin-vit":
            save_thin_vit(folder)
        elif kind == "timm":
            tiny.save_timm(folder)
        else:
            tiny.save_transformers(folder, kind)
    return str(folder)


if __name__ == "__main__":
    models = Path(sys.argv.pop(1))
    CATALOG.update(stand_ins(folder_of))
    CATALOG["vit-b16"] = replace(CATALOG["vit-b16"], source=folder_of("thin-vit"))
    queues._lower = lambda _: None  # or the tests that run beside it would starve its models
    cli.main()
