"""What to ask SmolVLM, and the form to hold its answer to.

    python -m demos.caption_form COCO

COCO has some of COCO's validation photos and captions (cocodataset.org). The forms are compared on
the first 50, and the shipped one is then scored on the others. The photos' encodings are most of
the cost, so they are kept in the cache: a first run takes about 20 minutes of one core.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, quantiles
from typing import Any

import torch
import typer
from safetensors.torch import load_file, save
from torch import Tensor

from demos.publish import write_table
from vitdemo import caption, load
from vitdemo.api.cache import key_of
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import cider_d, score_captions
from vitdemo.captioning.search import search_encoded
from vitdemo.data.captioned import Captioned, open_captions
from vitdemo.data.images import digest_of
from vitdemo.data.samples import PHOTOS
from vitdemo.data.words import words
from vitdemo.evaluation.captioner import CaptionRow
from vitdemo.models.adapters.transformers_captioners import CaptionForm
from vitdemo.models.catalog import stamp
from vitdemo.progress import finish
from vitdemo.storage import cache_folder, write_bytes

TUNING = 50
DESCRIBE = "Describe this image in one short sentence."
FORMS = (
    CaptionForm(DESCRIBE, (), one_sentence=False),
    CaptionForm(DESCRIBE),
    CaptionForm("Write a short caption for this photo."),
    CaptionForm(),
)
SCORES = ("CIDEr-D", "its 95% interval", "BLEU-4", "words", "unfinished")


@torch.no_grad()
def encoded(model: Any, example: Captioned) -> Tensor:
    photo = example.open()
    file = cache_folder() / "smolvlm-encodings-v1" / key_of((stamp("smolvlm"), digest_of(photo)))
    if not file.exists():
        write_bytes(file, save({"encoding": model.encode_images([photo]).cpu()}))
    return load_file(file)["encoding"].to(model.network.device)


def captioned(model: Any, form: CaptionForm, examples: Sequence[Captioned]) -> list[CaptionRow]:
    model.hold_to(form)
    batches = torch.cat([encoded(model, each) for each in examples]).split(model.batch_size)
    searches = (finish(search_encoded(model, batch, BeamSettings())) for batch in batches)
    best = (search.finished[0] for batch in searches for search in batch)
    return [
        CaptionRow(model.text(found.tokens), found.fate == "finished", example.captions)
        for found, example in zip(best, examples, strict=True)
    ]


def scores(rows: Sequence[CaptionRow]) -> tuple[object, ...]:
    """The interval comes from resampling the photos."""
    said = [words(row.text) for row in rows]
    each = cider_d(said, [list(map(words, row.references)) for row in rows])
    means = (fmean(random.Random(seed).choices(each, k=len(each))) for seed in range(1000))
    low, *_, high = quantiles(means, n=40)
    bleu = score_captions([row.text for row in rows], [row.references for row in rows]).bleu_4
    figures = (f"{fmean(each):.2f}", f"{low:.2f} to {high:.2f}", f"{bleu:.3f}")
    return *figures, f"{fmean(map(len, said)):.1f}", sum(not row.finished for row in rows)


def write_forms(tried: dict[CaptionForm, list[CaptionRow]]) -> None:
    rows = [
        (form.request, ", ".join(form.openings) or "left alone", *scores(said))
        for form, said in tried.items()
    ]
    write_table("results.md", "caption-forms", ("request", "first word", *SCORES), rows)


def write_parts(tuning: list[CaptionRow], others: list[CaptionRow]) -> None:
    parts = {"tuned on": tuning, "held out": others, "all": tuning + others}
    rows = [(f"{name}: {len(said)}", *scores(said)) for name, said in parts.items()]
    write_table("results.md", "default-captioner", ("photos", *SCORES), rows)


def write_examples(model: Any) -> None:
    images = caption(model, list(PHOTOS.values())).images
    rows = [(name, image.captions[0].text) for name, image in zip(PHOTOS, images, strict=True)]
    write_table("results.md", "default-captions", ("photo", "caption"), rows)


def main(coco: Path) -> None:
    model, examples = load("smolvlm"), open_captions(coco).examples
    tried = {form: captioned(model, form, examples[:TUNING]) for form in FORMS}
    write_forms(tried)
    write_parts(tried[CaptionForm()], captioned(model, CaptionForm(), examples[TUNING:]))
    write_examples(model)


if __name__ == "__main__":
    typer.run(main)
