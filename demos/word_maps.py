"""Does a noun's map lie on the thing? The captioners' word maps against COCO's true boxes.

    python -m demos.word_maps COCO [--model NAME ...] [--fit]

COCO is as in `demos/boxes.py`. The methods were chosen on the even photos, and the odd ones are
scored here. A noun is either one that the captioner chose itself, or the box's label, forced.
`--fit` first renews the weights of SmolVLM's heads, on the even photos.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import torch
import torch.nn.functional as F
import typer
from PIL import Image
from torch import Tensor

import vitdemo
from demos.boxes import bump, in_boxes, means
from demos.publish import write_table
from vitdemo.captioning.encodings import encode_once
from vitdemo.captioning.word_maps import HEAD_WEIGHTS, attention_along, blurred, head_gains
from vitdemo.models.preprocess import Framing

MODELS = ["smolvlm", "flickr8k-siglip-transformer", "flickr8k-resnet50-transformer"]
RIDGE = 3  # chosen by five-fold cross-validation over the even photos
MASK_SIDE = 448
# What a caption may call a thing, besides the last word of its label.
SYNONYMS = {
    "person": "man woman boy girl child people men women children player skier surfer kid baby "
    "lady guy",
    "bicycle": "bike",
    "bus": "buses",
    "cat": "kitten",
    "cell phone": "cellphone",
    "cup": "mug",
    "dog": "puppy",
    "donut": "doughnut doughnuts",
    "handbag": "bag purse",
    "motorcycle": "motorbike",
    "oven": "stove",
    "refrigerator": "fridge",
    "tennis racket": "racquet",
    "wine glass": "glasses",
}


def names_of(label: str) -> set[str]:
    noun = label.split()[-1]
    return {noun, f"{noun}s", *SYNONYMS.get(label, "").split()}


def with_article(label: str) -> str:
    return f"{'An' if label[0] in 'aeiou' else 'A'} {label}"


def fit_heads(model: Any, coco: Path, objects: list[Any]) -> None:
    """Ridge regression from the heads' maps of a forced noun to the cells that its boxes cover."""
    even = sorted({each["file"] for each in objects})[::2]
    features, targets = [], []
    for each in (each for each in objects if each["file"] in even):
        encodings = encode_once(model, vitdemo.open_image(coco / "val2017" / each["file"]))
        tokens = model.tokens(with_article(each["label"]))
        attention = attention_along(model, model.image_attention, encodings, tokens)
        gains = blurred(head_gains(attention, len(tokens)))
        mask = torch.zeros(1, MASK_SIDE, MASK_SIDE)
        for box in each["boxes"]:
            left, top, right, bottom = (round(MASK_SIDE * edge) for edge in box)
            mask[:, top:bottom, left:right] = 1
        covered = F.adaptive_avg_pool2d(mask, gains.shape[-1]).flatten()
        features.append(gains.flatten(1).T)
        targets.append(F.normalize(covered - covered.mean(), dim=0))
    x, y = torch.cat(features), torch.cat(targets)
    weights = torch.linalg.solve(x.T @ x + RIDGE * torch.eye(x.shape[1]), x.T @ y)
    fitted = {
        "vitdemo_format": 1,
        "model": model.name,
        "decoder_digest": model.decoder_digest,
        "weights": [round(weight, 4) for weight in weights.tolist()],  # layer after layer
    }
    HEAD_WEIGHTS.write_text(f"{json.dumps(fitted)}\n", encoding="utf-8")


def noun_maps(
    model: Any, photo: Image.Image, objects: list[Any]
) -> Iterator[tuple[str, Any, Tensor]]:
    own = vitdemo.caption(model, photo).word_maps
    for each in objects:
        label = each["label"]
        named = [values for word, values in own if word.lower() in names_of(label)]
        if named:
            yield "its own", each, named[0]
        begin = with_article(label)
        with suppress(vitdemo.InputError):  # a Flickr8k captioner knows few of COCO's words
            forced = vitdemo.caption(model, photo, begin=begin, beams=1, max_tokens=1).word_maps
            yield "forced", each, forced[len(begin.split()) - 1][1]


def rows_of(name: str, coco: Path, objects: list[Any]) -> list[tuple[object, ...]]:
    model = vitdemo.load(name)
    scores: dict[str, list[list[float]]] = {"its own": [], "forced": []}
    for file in sorted({each["file"] for each in objects})[1::2]:
        photo = vitdemo.open_image(coco / "val2017" / file)
        whole = Framing(photo, (0, 0, *photo.size))
        in_photo = [each for each in objects if each["file"] == file]
        for kind, each, values in noun_maps(model, photo, in_photo):
            centre = bump((len(values), len(values[0])))
            both = in_boxes(values, whole, each["boxes"]) + in_boxes(centre, whole, each["boxes"])
            scores[kind].append(both)
    return [(f"`{name}`", kind, len(found), *means(found)) for kind, found in scores.items()]


def main(
    coco: Path, model: Annotated[list[str], typer.Option()] = MODELS, fit: bool = False
) -> None:
    objects = json.loads((coco / "boxes.json").read_text(encoding="utf-8"))["objects"]
    if fit:
        fit_heads(vitdemo.load("smolvlm"), coco, objects)
    rows = [row for name in model for row in rows_of(name, coco, objects)]
    header = ("captioner", "nouns", "count", "peak in a box", "weight in the boxes")
    header_of_bump = ("centre bump: peak", "centre bump: weight")
    write_table("results.md", "word-maps", (*header, *header_of_bump), rows)


if __name__ == "__main__":
    typer.run(main)
