import json

import pytest
import torch
import torch.nn.functional as F

import vitdemo
from tests import tiny
from vitdemo.captioning.word_maps import HEAD_WEIGHTS, word_maps
from vitdemo.captioning.words import main_noun, whole_words
from vitdemo.data.samples import PHOTOS
from vitdemo.models.captioner import CROSS_ATTENTION, Captioner, ImageAttention

SIDE, THINGS = 6, {1: (1, 4), 2: (4, 1)}  # by token, the row and column where it is
SINK = 35


class Pieces(Captioner):
    def __init__(self, *pieces):
        super().__init__()
        self.pieces = pieces

    def text(self, tokens):
        return "".join(self.pieces[token] for token in tokens).strip()


def test_pieces_are_joined_into_words_and_punctuation_is_left_out():
    model = Pieces(" A", " close", "-", "up", ",", " sau", "cer", "'s", " 2", "0", ".", "")
    words = [(word.text, list(word.steps)) for word in whole_words(model, range(12))]
    assert words == [("A", [0]), ("close-up", [1, 2, 3]), ("saucer's", [5, 6, 7]), ("20", [8, 9])]


@pytest.mark.parametrize(
    "caption",
    [
        "A *cup* of coffee on a saucer",
        "a black and white *dog* runs through the grass",
        "Two *dogs* play in the snow",
        "A group of *people* standing",
        "A close-up of a tabby *cat* with green eyes",
        "A smiling *woman* dressed in orange",
        "A wooden dining *table* with a laptop",
        "A tennis *player* holding a racket",
        "A school *bus* is parked",
        "A nice photo of a *rocket*",
        "there is a *man* riding a horse",
        "*a*",
    ],
)
def test_the_noun_that_a_caption_is_about(caption):
    words = caption.split()
    assert words[main_noun([word.strip("*") for word in words])].startswith("*")


def planted():
    """Cells that each hold one token's thing, or the background, or the sink."""
    kinds = torch.zeros(SIDE, SIDE, dtype=torch.long)
    for token, cell in THINGS.items():
        kinds[cell] = token
    kinds.view(-1)[SINK] = 3
    return F.one_hot(kinds.flatten(), 4).float()[None]


class LooksItUp(Captioner):
    """Attends mostly to the sink, and to the thing whose token it has just read."""

    image_attention = ImageAttention(slice(None), slice(None), in_prompt=True)

    def logits_along(self, encodings, tokens):
        just_read = F.one_hot(torch.tensor([0, *tokens]), 4)
        queries = just_read * torch.tensor([0, 3, 3, 0]) + torch.tensor([0, 0, 0, 6.0])
        cells = encodings[None]
        return F.scaled_dot_product_attention(queries[None, None], cells, cells, scale=1)[0, 0]


class ReadsItOff(Captioner):
    """Attends alike at every step. A token is as likely as there is of its thing."""

    image_attention = CROSS_ATTENTION

    def logits_along(self, encodings, tokens):
        cells = F.pad(encodings, (0, 0, 1, 0))[None]
        queries = torch.tensor([0, 0, 0, 3.0]).expand(1, 1, len(tokens) + 1, 4)
        F.scaled_dot_product_attention(queries, queries, queries)
        return F.scaled_dot_product_attention(queries, cells, cells, scale=1)[0, 0]


@pytest.mark.parametrize("kind", [LooksItUp, ReadsItOff])
@pytest.mark.parametrize("tokens", [(0, 1, 2), (0, 2, 1)])
def test_each_word_peaks_on_its_own_thing_and_not_on_the_sink(kind, tokens):
    with torch.inference_mode():
        maps = word_maps(kind(), planted(), tokens, [range(1, 2), range(2, 3)])
    for token, values in zip(tokens[1:], maps, strict=True):
        assert divmod(int(values.argmax()), SIDE) == THINGS[token]
        assert values.sum() == pytest.approx(1)


@pytest.mark.weights
@pytest.mark.slow
def test_smolvlm_finds_each_forced_noun_in_its_own_half(real):
    model, photo = real("smolvlm"), vitdemo.open_image(PHOTOS["cat-and-coffee"])
    assert json.loads(HEAD_WEIGHTS.read_text("utf-8"))["decoder_digest"] == model.decoder_digest
    found = vitdemo.caption(model, photo, begin="A cup and a cat", beams=1, max_tokens=1)
    maps = dict(found.word_maps)
    assert maps["cat"][:, :4].sum() > 0.8
    assert maps["cup"][:, 4:].sum() > 0.8


@pytest.mark.parametrize("kind", ["transformer", "blip"])
def test_python_gets_the_first_images_maps_as_the_page_shows_them(saved, kind):
    model = tiny.captioner() if kind == "transformer" else vitdemo.load(saved(kind), device="cpu")
    begin = "a red square" if kind == "transformer" else "abc"
    alone = vitdemo.caption(model, tiny.noise(1), begin=begin, max_tokens=3)
    words, maps = zip(*alone.word_maps, strict=True)
    assert list(words) == alone.captions[0].text.replace(".", "").split()
    assert not torch.allclose(maps[1], maps[2])
    assert [word for word, _ in alone.to_dict()["word_maps"]] == list(words)
    torch.testing.assert_close([word.map for word in alone._message().captions[0].words], maps)

    several = vitdemo.caption(model, [tiny.noise(1), tiny.noise(2)], begin=begin, max_tokens=3)
    torch.testing.assert_close([each for _, each in several.word_maps], maps, atol=1e-4, rtol=0)


@pytest.mark.parametrize("absurd", ["beams", "max_tokens", "no_repeat"])
def test_an_absurd_count_is_refused_before_a_model_loads(absurd):
    with pytest.raises(vitdemo.InputError, match="must be from"):
        vitdemo.caption("no such model", tiny.noise(), **{absurd: 10**9})
