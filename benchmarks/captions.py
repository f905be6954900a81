"""Beam search's speed: batched and cached beside neither, and on SmolVLM beside `generate()`.

    python -m benchmarks.captions DATA MODEL

DATA is a captioned set, and MODEL a captioner that `vitdemo train captioner` made.
"""

import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import torch
import typer

from demos.publish import hardware, write_table
from vitdemo import load
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.search import search_images
from vitdemo.data.captioned import open_captions
from vitdemo.data.images import open_image
from vitdemo.data.samples import PHOTOS
from vitdemo.models.adapters.transformers_captioners import CaptionForm
from vitdemo.models.captioner import Advance, NextLogits, Rows
from vitdemo.models.encoder import Features
from vitdemo.models.hardware import pick_device
from vitdemo.progress import finish

IMAGES = 128


def without_cache(decoder: Any) -> Callable[..., Advance]:
    """A decoder's `begin` that runs every beam's whole caption again at each step."""

    def begin(features: Features) -> Advance:
        owners = torch.arange(len(features), device=features.device)
        said = owners.new_empty(len(features), 0)

        def advance(parents: Rows, tokens: Rows) -> NextLogits:
            nonlocal owners, said
            owners, said = owners[parents], torch.cat([said[parents], tokens[:, None]], dim=1)
            return decoder(features, owners, said)[:, -1]

        return advance

    return begin


def timed(work: Callable[[], list[str]]) -> tuple[float, list[str]]:
    started = time.perf_counter()
    texts = work()
    return time.perf_counter() - started, texts


def best_captions(model: Any, batches: Sequence[Any]) -> list[str]:
    searched = (finish(search_images(model, batch, BeamSettings())) for batch in batches)
    return [model.text(search.finished[0].tokens) for batch in searched for search in batch]


def ours(data: str, name: str) -> list[tuple[object, ...]]:
    model: Any = load(name)
    examples = open_captions(data).sample(IMAGES).examples
    features = torch.cat([model.encode_images([open_image(example.path)]) for example in examples])
    model.encode_images = lambda encoded: encoded  # so that the encoder's time is left out
    quick, texts = timed(lambda: best_captions(model, features.split(model.batch_size)))
    model.decoder.begin = without_cache(model.decoder)
    slow, plain = timed(lambda: best_captions(model, features.split(1)))
    return [row(f"`{name}`, against one at a time with no cache", quick, texts, slow, plain)]


def smolvlm() -> list[tuple[object, ...]]:
    model: Any = load("smolvlm")
    model.hold_to(CaptionForm(openings=(), one_sentence=False))  # as generate() has no such form
    images = [open_image(PHOTOS["coffee"])]

    def generated() -> list[str]:
        prompt = model.prompt(images)
        tokens = model.network.generate(**prompt, num_beams=3, max_new_tokens=30)
        return [model.text(tokens[0, prompt.input_ids.shape[1] :].tolist())]

    # In turns, so that both feel the same drift in the machine's speed.
    turns = [(*timed(lambda: best_captions(model, [images])), *timed(generated)) for _ in range(3)]
    quick, texts, slow, theirs = zip(*turns, strict=True)
    return [
        row("`smolvlm`, against `generate()`", median(quick), texts[0], median(slow), theirs[0])
    ]


def row(
    title: str, own: float, texts: list[str], peer: float, theirs: list[str]
) -> tuple[str, ...]:
    same = sum(a == b for a, b in zip(texts, theirs, strict=True))
    return title, f"{own:.2f}", f"{peer:.2f}", f"{peer / own:.2f}", f"{same} of {len(texts)}"


def main(data: str, model: str) -> None:
    header = ("", "seconds", "the peer's", "times as fast", "same captions")
    note = f"Three beams. {hardware(pick_device())}."
    write_table("benchmarks.md", "captions", header, ours(data, model) + smolvlm(), note)


if __name__ == "__main__":
    typer.run(main)
