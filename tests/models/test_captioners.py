import pytest
import timm
import torch

import vitdemo
from tests import tiny
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.search import search_images
from vitdemo.data.images import to_image
from vitdemo.models.adapters.transformers_captioners import _FULL_STOP
from vitdemo.models.encoder import Encoder
from vitdemo.models.trained_captioner import END, START, UNKNOWN
from vitdemo.progress import finish

IMAGES = [tiny.noise(seed) for seed in range(3)]
SETTINGS = BeamSettings(width=4, max_tokens=6)


@pytest.mark.parametrize("kind", ["lstm", "transformer"])
@torch.no_grad()
def test_cached_decoding_equals_whole_captions_and_never_says_unk(kind):
    model = tiny.captioner(kind)
    model.decoder.words.weight[UNKNOWN] *= 30
    for image, search in enumerate(finish(search_images(model, IMAGES, SETTINGS))):
        for found in search.finished:
            assert min(found.tokens) >= END
            tokens = torch.tensor([(START, *found.tokens)])
            logits = model(model.encode_images(IMAGES), torch.tensor([image]), tokens)
            chosen = logits[:, END:].log_softmax(1).gather(1, tokens[0, 1:, None] - END)
            assert found.log_probability == pytest.approx(chosen.sum().item(), abs=1e-4)


@pytest.fixture(params=["lstm", "transformer", "blip"])
def any_captioner(request, saved):
    if request.param == "blip":
        return vitdemo.load(saved("blip"), device="cpu")
    return tiny.captioner(request.param)


def test_teacher_forcing_scores_a_caption_as_the_search_does(any_captioner):
    (search,) = finish(search_images(any_captioner, IMAGES[:1], SETTINGS))
    pixels = any_captioner.view(IMAGES[0]).requires_grad_()
    for found in search.finished:
        steps = any_captioner.log_probabilities(any_captioner.encode(pixels), found.tokens[:-1])
        total = steps[range(len(found.tokens)), found.tokens].sum()
        assert total.item() == pytest.approx(found.log_probability, abs=1e-4)
    (gradient,) = torch.autograd.grad(total, pixels)
    assert gradient.isfinite().all()
    assert gradient.any()


def test_an_image_of_the_models_size_is_seen_unchanged(any_captioner):
    seen = any_captioner.view(IMAGES[0].resize((50, 70)))
    assert seen.shape == (1, 3, *any_captioner.preprocess.size)
    torch.testing.assert_close(any_captioner.view(to_image(seen[0])), seen)


def test_a_word_that_the_tokenizer_lacks_is_named(saved):
    with pytest.raises(vitdemo.InputError, match='does not know "猫"'):
        vitdemo.load(saved("blip"), device="cpu").tokens("a 猫")


def test_an_lstm_has_no_maps_and_unknown_words_cannot_be_forced():
    model = tiny.captioner("lstm")
    assert vitdemo.caption(model, IMAGES[0], begin="a red").word_maps == []
    assert model.text(model.tokens("A RED square.")) == "a red square"
    with pytest.raises(vitdemo.InputError, match='does not know "circle"'):
        model.tokens("a circle")


@pytest.mark.parametrize(
    ("name", "channels"),
    [("resnet34", 512), ("resnet50", 2048), ("resnet101", 2048)]
    + [(f"vgg{depth}", 512) for depth in (13, 16, 19)],
)
def test_resnets_and_vggs_give_a_summary_and_a_grid(name, channels):
    with torch.device("meta"):
        base = tiny.TimmClassifier(
            name, timm.create_model(name), tiny.Preprocess((224,) * 2, (0, 0)), ()
        )
        assert Encoder(base, 7)(torch.zeros(2, 3, 224, 224)).shape == (2, 50, channels)


@pytest.mark.parametrize("kind", ["dinov2", "siglip", "clip", "swin", "wide", "registers"])
def test_transformers_of_every_layout_are_encoders(saved, kind):
    if kind in ("dinov2", "siglip", "clip"):
        base = vitdemo.load(saved(kind), device="cpu")
    else:
        base = tiny.swin() if kind == "swin" else tiny.vit(kind)
    features = tiny.captioner(base=base).encode_images(IMAGES)
    assert features.shape[:2] == (3, 10)
    assert features.std(0).min() > 0


def test_a_changed_setting_costs_no_second_encoding(monkeypatch):
    model, encoded = tiny.captioner(), []
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda pixels: encoded.append(1) or encode(pixels))
    for settings in ({"beams": 1}, {"length_penalty": 2}, {"begin": "a red"}):
        vitdemo.caption(model, IMAGES[0], **settings)
    assert len(encoded) == 1
    vitdemo.caption(model, IMAGES[1])
    assert len(encoded) == 2


@pytest.mark.parametrize(
    ("text", "ends"),
    [("A cat.", True), ('A sign says "stop."', True), ("A St.", False), ("A 3.", False)],
)
def test_only_a_full_stop_ends_a_chat_models_caption(text, ends):
    assert bool(_FULL_STOP.search(text)) == ends
