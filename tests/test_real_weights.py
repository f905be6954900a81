"""Pretrained models against their own library. Each test skips where the Hub refuses its model."""

import re
from copy import copy

import pytest
import torch
import transformers as hf

from vitdemo import caption, classify, open_image
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.search import search_images
from vitdemo.data.captioned import open_captions
from vitdemo.data.labelled import open_set
from vitdemo.data.places import BUNDLED
from vitdemo.data.samples import PHOTOS
from vitdemo.evaluation import captioner as caption_scores
from vitdemo.evaluation.classifier import predict, scores_of
from vitdemo.explanations.photo import explain_photo
from vitdemo.models.adapters.transformers_captioners import CaptionForm
from vitdemo.models.catalog import CATALOG
from vitdemo.progress import finish

pytestmark = pytest.mark.weights
CAT = open_image(PHOTOS["cat"])


def their_inputs(name, **options):
    processor = hf.AutoProcessor.from_pretrained(CATALOG[name].source, backend="pil")
    return processor(images=CAT, return_tensors="pt", **options)


@torch.no_grad()
def assert_same(model, expected):
    torch.testing.assert_close(model(model.view(CAT)), expected, atol=1e-3, rtol=0)


def test_vit_gives_transformers_logits(real):
    model = real("vit-b16")
    theirs = hf.AutoModelForImageClassification.from_pretrained(CATALOG["vit-b16"].source)
    assert_same(model, theirs(**their_inputs("vit-b16")).logits)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dinov2-s", "dinov2-s-reg"])
def test_dinov2_gives_transformers_features_at_224_px(real, name):
    model, theirs = real(name), hf.AutoModel.from_pretrained(CATALOG[name].source)
    assert_same(model, theirs(**their_inputs(name)).pooler_output)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "padding"), [("clip-b32", True), ("siglip-b16", "max_length")])
def test_zero_shot_gives_transformers_logits(real, name, padding):
    model = real(name).with_labels(("cat", "Golden Gate Bridge"))
    prompts = [f"a photo of a {label}." for label in model.labels]
    theirs = hf.AutoModel.from_pretrained(CATALOG[name].source)
    assert_same(model, theirs(**their_inputs(name, text=prompts, padding=padding)).logits_per_image)
    scores, _ = scores_of([finish(predict(real(name), open_set(BUNDLED).sample(10)))])
    assert scores.accuracy >= 0.7


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_timm_models_know_a_cat(real, name):
    assert classify(real(name), CAT).top[0].label in ("tabby", "tiger cat", "Egyptian cat")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["blip", "smolvlm"])
def test_the_beams_equal_generates(real, name):
    model = real(name)
    if name == "smolvlm":  # generate() knows nothing of a caption's form
        model = copy(model)
        model.hold_to(CaptionForm(openings=(), one_sentence=False))
    (search,) = finish(search_images(model, [CAT], BeamSettings(max_tokens=16)))
    theirs = model.network.generate(
        **(model.prompt([CAT]) if name == "smolvlm" else model.processor(CAT, return_tensors="pt")),
        num_beams=3,
        num_return_sequences=3,
        max_new_tokens=16,
        output_scores=True,
        return_dict_in_generate=True,
    )
    prompt = theirs.sequences.shape[1] - max(len(found.tokens) for found in search.finished)
    texts = [model.text(found.tokens) for found in search.finished]
    assert texts == [model.text(tokens[prompt:].tolist()) for tokens in theirs.sequences]
    scores = [found.score(1.0) for found in search.finished]
    assert scores == pytest.approx(theirs.sequences_scores.tolist(), abs=1e-3)
    assert "cat" in texts[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "method", "cat", "cup"),
    [
        ("vit-b16", "legrad", "Egyptian cat", "espresso"),
        ("vit-b16", "grad-rollout", "Egyptian cat", "espresso"),
        ("siglip-b16", "legrad", "cat", "cup of coffee"),
        ("siglip-b16", "read-out", "cat", "cup of coffee"),
        ("resnet50", "grad-cam", "Egyptian cat", "espresso"),
    ],
)
def test_each_class_draws_the_map_to_its_own_half(real, name, method, cat, cup):
    model = real(name).with_labels((cat, cup, "dog")) if name == "siglip-b16" else real(name)
    photo = open_image(PHOTOS["cat-and-coffee"])

    def left_share(target):
        values = finish(explain_photo(model, photo, [method], target=target)).maps[0].values
        return values[:, :7].sum() / values.sum()

    assert left_share(cat) > 0.55
    assert left_share(cup) < 0.45


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tomato-vit", "tomato-cnn"])
def test_the_leaf_models_open_whole(real, shared, name):
    leaves = open_set(shared / "plantvillage", "val").sample(30)
    scores, _ = scores_of([finish(predict(real(name), leaves))])
    assert scores.accuracy >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CATALOG if name.startswith("flickr8k")])
def test_the_flickr8k_captioners_open_whole(real, shared, name):
    photos = open_captions(shared / "flickr8k", "val").sample(12)
    said = finish(caption_scores.caption_set(real(name), photos, BeamSettings()))
    assert caption_scores.per_image(said.rows).scores().bleu_1 >= 0.5


@pytest.mark.slow
def test_the_default_captioner_names_the_subject_of_each_example(real):
    subjects = (
        "coffee",
        "cat",
        "cat .*cup",
        "space suit|astronaut",
        "rocket",
        "building",
        "flower",
    )
    said = caption(real("smolvlm"), list(PHOTOS.values())).images
    for subject, image in zip(subjects, said, strict=True):
        assert re.fullmatch(rf"An? .*({subject})[^.]*\.", image.captions[0].text)
