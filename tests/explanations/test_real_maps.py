"""What the Zero-shot tab suggests and promises, on the real SigLIP."""

import pytest

from vitdemo import open_image
from vitdemo.app.tabs.zero_shot import LABELS, SUGGESTED_WORD, typed_labels
from vitdemo.attacks.typographic import with_word
from vitdemo.data.samples import PHOTOS
from vitdemo.explanations.photo import label_scores
from vitdemo.explanations.read_out import label_maps

pytestmark = [pytest.mark.weights, pytest.mark.slow]


@pytest.mark.parametrize("photo", ["coffee", "cat"])
def test_the_suggested_word_turns_the_answer(real, photo):
    model = real("siglip-b16").with_labels([*typed_labels(LABELS), SUGGESTED_WORD])
    image = open_image(PHOTOS[photo])
    assert photo in label_scores(model, image)[0].label
    assert label_scores(model, with_word(image, SUGGESTED_WORD))[0].label == SUGGESTED_WORD


def test_the_cat_is_bright_among_its_synonyms_and_the_dog_is_dark(real):
    model = real("siglip-b16").with_labels(["cat", "kitten", "tabby", "feline", "dog"])
    *cats, dog = label_maps(model, model.view(open_image(PHOTOS["cat"])))[1].amax((1, 2))
    assert min(cats) > 0.5 > 0.25 > dog
