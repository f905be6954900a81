from dataclasses import replace

from vitdemo.models.catalog import CATALOG

FOLDERS = {"classifier": "timm", "backbone": "dinov2", "zero-shot": "clip", "captioner": "blip"}


def stand_ins(folder_of):
    return {
        name: replace(entry, source=folder_of(FOLDERS[entry.kind]))
        for name, entry in CATALOG.items()
        if not name.startswith("cifar10")
    }
