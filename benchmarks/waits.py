"""What a visitor waits for under Captions and Zero-shot, beside the least that it could be.

python -m benchmarks.waits
"""

from collections.abc import Callable
from statistics import median
from typing import Any

import torch

from benchmarks.explain import seconds
from demos.publish import hardware, write_table
from vitdemo import load, open_image
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.tree import grow_trees
from vitdemo.data.samples import PHOTOS
from vitdemo.explanations.read_out import label_maps
from vitdemo.models.hardware import pick_device

LABELS = ("cat", "dog", "cup", "spoon", "rocket", "temple", "flower", "person", "car", "bird")


def row(title: str, own: Callable[[Any], object], peer: Callable[[Any], object]) -> list[str]:
    """In turns, on each example photo."""
    photos = map(open_image, PHOTOS.values())
    turns = [(seconds(own, photo), seconds(peer, photo)) for photo in photos]
    ours, theirs = map(median, zip(*turns, strict=True))
    return [title, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]


@torch.no_grad()
def main() -> None:
    captioner: Any = load("smolvlm")
    zero_shot: Any = load("siglip-b16")

    def first_tokens(width: int) -> Callable[[Any], object]:
        def run(photo: Any) -> object:
            trees = grow_trees(captioner, [photo], BeamSettings(width), words=True)
            return next(tree for (tree,) in trees if tree.steps)

        return run

    def encoding(photo: Any) -> object:
        return captioner.encode_images([photo])

    def maps(count: int) -> Callable[[Any], object]:
        model = zero_shot.with_labels(LABELS[:count])
        return lambda photo: label_maps(model, model.view(photo))

    rows = [
        row("`smolvlm`'s first tokens, beside its image encoder", first_tokens(3), encoding),
        row("the same, after a change of the beam's width", first_tokens(5), encoding),
        row("`siglip-b16`'s maps of ten labels, beside those of one", maps(10), maps(1)),
    ]
    header = ("", "seconds", "beside", "ratio")
    write_table("benchmarks.md", "waits", header, rows, f"{hardware(pick_device())}.")


if __name__ == "__main__":
    main()
