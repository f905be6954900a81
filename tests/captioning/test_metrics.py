import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vitdemo.captioning.metrics import longest_matches, score_captions
from vitdemo.data.words import words

CAPTIONS = st.lists(st.sampled_from("abcdef"), min_size=4, max_size=9).map(" ".join)


def test_the_coco_scorers_published_example(shared, vitdemo):
    folder = shared / "caption-scorer"
    files = ("captions_val2014_fakecap_results.json", "references_ptb_tokenized.json")
    ours = vitdemo("score-captions", *(folder / file for file in files), "--json").json
    published = json.loads((folder / "expected_scores.json").read_bytes())["published"]
    for name in ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "CIDEr"):
        assert round(ours[name.lower()], 3) == published[name]
    assert "model" not in ours


def test_the_tokeniser_agrees_with_the_coco_scorers(shared):
    pairs = json.loads((shared / "caption-scorer/tokenizer_pairs.json").read_bytes())
    assert [p for p in pairs if words(p["raw"]) != p["ptb_tokenized"].split()] == []


@given(st.text("aZ9 '’.,-/\"nts", max_size=20))
def test_words_are_lower_case_and_hold_no_space(text):
    assert all(word == word.lower().strip() and " " not in word for word in words(text))


def test_clitics_hyphens_and_numbers():
    text = "The dog’s T-shirt DOESN'T cost 1,000.50 (really)!"
    assert " ".join(words(text)) == "the dog 's t-shirt does n't cost 1,000.50 really"
    assert words(" ".join(words(text))) == words(text)


def test_bleu_counts_words_over_the_corpus_and_is_no_mean_of_images():
    scores = score_captions(["a b c d", "x y"], [["a b c d e"], ["x z"]])
    assert scores.bleu_1 == pytest.approx(math.exp(1 - 7 / 6) * 5 / 6)
    assert score_captions(["cats"], [["cast"]]).bleu_1 == 0


@given(st.lists(CAPTIONS, min_size=1, max_size=5))
def test_a_copy_of_the_reference_is_perfect_and_nothing_scores_zero(captions):
    references = [[caption] for caption in captions]
    copied, silent = (score_captions(said, references) for said in (captions, [""] * len(captions)))
    assert (copied.bleu_4, copied.rouge_l) == pytest.approx((1, 1))
    assert (silent.bleu_1, silent.rouge_l, silent.cider or 0) == (0, 0, 0)


def test_cider_of_one_image_is_withheld_with_the_reason(vitdemo, tmp_path):
    (tmp_path / "one.json").write_text('{"7": ["a cat"]}')
    result = vitdemo("score-captions", tmp_path / "one.json", tmp_path / "one.json", "--json").json
    assert result["cider"] is None
    assert "several images" in result["warnings"][0]


def test_marks_are_clipped_as_bleus_counts_are():
    assert longest_matches(words("a cat a cat sits up"), [words("a cat sits")]) == [
        2,
        2,
        3,
        3,
        3,
        0,
    ]
    assert longest_matches(words("cat cat"), [words("a cat")]) == [1, 0]
