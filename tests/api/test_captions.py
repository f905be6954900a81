"""Scoring and comparing captions, from files and from models."""

import csv
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import corpus_bleu

from tests import tiny
from vitdemo.captioning.metrics import PerImage, score_captions
from vitdemo.data.words import words
from vitdemo.evaluation.caption_comparison import paired_captions, verdict
from vitdemo.evaluation.captioner import CaptionRow

SENTENCE = st.lists(st.sampled_from("abc"), min_size=4, max_size=9)


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(SENTENCE, st.lists(SENTENCE, min_size=1, max_size=3)), min_size=1))
def test_bleu_is_nltks(images):
    predictions, references = zip(*images, strict=True)
    texts = [list(map(" ".join, own)) for own in references]
    ours = score_captions(list(map(" ".join, predictions)), texts)
    assert ours.bleu_4 == pytest.approx(corpus_bleu(references, predictions), abs=1e-9)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("काली बिल्ली बैठी है", ["काली", "बिल्ली", "बैठी", "है"]),
        ("一只黑猫。", ["一", "只", "黑", "猫"]),
        ("一只 黑猫 坐在 椅子上", ["一只", "黑猫", "坐在", "椅子上"]),
        ("<start> A cafe\u0301 <end>", ["a", "café"]),
    ],
)
def test_words_in_any_script_and_without_a_decoders_marks(caption, expected):
    assert words(caption) == expected


def test_a_caption_of_under_four_words_has_no_4_gram_to_get_wrong():
    captions = ["two dogs", "a man rides a horse"]
    assert score_captions(captions, [[each] for each in captions]).bleu_4 == 1


def rows(share_right, count, seed):
    """Each word of a caption is its reference's with this probability."""
    dice = random.Random(seed)
    references = [[f"w{image}x{word}" for word in range(8)] for image in range(count)]
    captions = [[w if dice.random() < share_right else "no" for w in own] for own in references]
    return [
        CaptionRow(" ".join(caption), True, (" ".join(reference),))
        for caption, reference in zip(captions, references, strict=True)
    ]


def test_the_interval_of_bleu_is_as_wide_as_its_spread_between_sets():
    sets = [rows(0.7, 40, seed) for seed in range(60)]
    scored = [PerImage.of([r.text for r in own], [r.references for r in own]) for own in sets]
    spread = np.std([each.scores().bleu_4 for each in scored])
    widths = [s.bleu_4_high - s.bleu_4_low for s in (e.with_intervals() for e in scored[:5])]
    assert np.mean(widths) == pytest.approx(2 * 1.96 * spread, rel=0.25)


def test_pairing_finds_a_small_steady_gain_that_separate_intervals_hide():
    models = [tiny.captioner(), tiny.captioner()]
    worse = rows(0.6, 40, 0)
    better = [
        CaptionRow(
            f"{row.references[0].split()[0]} {row.text.split(' ', 1)[1]}", True, row.references
        )
        for row in worse
    ]
    found = paired_captions(models, better, worse, 0)
    assert found.scores[0].bleu_4_low < found.scores[1].bleu_4_high
    assert found.bleu_4.low < found.bleu_4.difference < found.bleu_4.high < 0
    assert verdict(found) == "tiny (first) is the better, by both BLEU-4 and CIDEr-D."
    assert "cannot tell them apart" in verdict(paired_captions(models, worse, worse, 0))
    assert "at least 20 images" in verdict(paired_captions(models, better[:5], worse[:5], 0))


def test_our_own_csv_is_scored_whatever_its_files_are_called(vitdemo, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["-a.jpg", "=b.jpg", "@c.jpg"]
    for seed, name in enumerate(names):
        tiny.noise(seed).save(name)
    flags = ("--model", saved("blip"), "--begin", "a", "--out", "ours.csv", "--json")
    images = vitdemo("caption", *flags, "--", *names).json["images"]
    references = {image["file"]: [image["captions"][0]["text"]] for image in images}
    (tmp_path / "references.json").write_text(json.dumps(references))
    found = vitdemo("score-captions", "ours.csv", "references.json", "--json").json
    assert (found["count"], found["bleu_1"], found["notices"]) == (3, 1, [])
    assert found["record"]["predictions"] == "ours.csv"


def test_an_empty_prediction_counts_and_an_image_without_references_does_not(vitdemo, tmp_path):
    table = tmp_path / "both.csv"
    table.write_text("image,caption,prediction\n1,a cat,a cat\n2,a dog,\n3,,a hen")
    found = vitdemo("score-captions", table, table, "--json").json
    assert (found["count"], found["rouge_l"]) == (2, 0.5)
    assert found["skipped_files"] == ["3 has no reference"]
    assert "empty prediction, which scores 0: 2." in found["warnings"][1]


def test_two_trained_captioners_are_compared_with_their_curves(vitdemo, saved, tmp_path):
    data = tiny.captioned_colours(tmp_path / "photos", 7)
    shape = ("--width", 16, "--depth", 1, "--heads", 2, "--grid", 2, "--batch-size", 4)
    runs = {tmp_path / "short": (1, 1e-4), tmp_path / "long": (4, 0.02)}
    for out, (epochs, rate) in runs.items():
        flags = ("--out", out, "--epochs", epochs, "--learning-rate", rate, *shape)
        assert vitdemo("train", "captioner", data, "--model", saved("timm"), *flags).code == 0

    found = vitdemo("compare", *runs, data, "--out", tmp_path / "both.csv", "--json").json
    alone = vitdemo("evaluate", data, "--model", tmp_path / "long", "--json").json
    assert (found["bleu_4"]["second"], found["cider"]["second"]) == (
        alone["bleu_4"],
        alone["cider"],
    )
    assert found["cider"]["low"] > 0
    assert [len(history) for history in found["histories"]] == [1, 4]
    assert found["seen_in_training"] == [19, 19]
    assert (alone["seen_in_training"], alone["unseen"]["count"]) == (19, 2)
    assert "trained on 19 of these 21 images" in alone["warnings"][-1]
    with (tmp_path / "both.csv").open(encoding="utf-8-sig") as table:
        assert len(list(csv.DictReader(table))) == len(found["differing"]) > 0
    assert "long is the better" in vitdemo("compare", *runs, data, "--out", tmp_path / "a.html").out
    assert vitdemo("compare", tmp_path / "long", saved("timm"), data).refused("Only the first")
