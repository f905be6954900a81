"""Changing a photo a little, until a captioner says a sentence of the attacker's choice.

The loss is the one that trains a captioner: the sentence's log-probability, with each word given
the ones before it. Here the pixels change to raise it, and not the weights (Chen et al. 2018).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from vitdemo.attacks.fooling.png import rounded
from vitdemo.attacks.fooling.steps import harmonic_steps, pgd_in_8_bits
from vitdemo.attacks.norms import LINF
from vitdemo.attacks.pgd import PerImage
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.search import search_images
from vitdemo.captioning.tree import Tree, grow_trees
from vitdemo.data.images import to_image
from vitdemo.errors import InputError
from vitdemo.models.captioner import Captioner
from vitdemo.models.preprocess import Pixels
from vitdemo.progress import finish

EPSILON = 8  # in 255ths, where none is given
STEPS = 300
FIRST_STEP = 0.25  # as a share of epsilon
HALVED_AT = 15
MOMENTUM = 0.8
MOST_CHARACTERS = 200
MAJORITY = 0.5  # a token that is likelier than this has no rival
BEAMS = BeamSettings()  # as `caption` searches by default


@dataclass(frozen=True)
class Sentence:
    text: str  # as the captioner would write it
    tokens: tuple[int, ...]
    words: tuple[str, ...]  # each token as text


@dataclass(frozen=True)
class Attempt:
    pixels: Pixels  # on the 8-bit grid
    probabilities: tuple[float, ...]  # of each token, and of the end, given those before
    log_probability: float  # of the whole sentence
    step: int = 0
    tree: Tree | None = None  # the beam search on these pixels, if it was run
    succeeded: bool = False

    @property
    def answer(self) -> str | None:
        return self.tree.captions[0].text if self.tree else None


def sentence_for(model: Captioner, text: str) -> Sentence:
    """It is refused, with the reason, if the captioner could not say it of any photo."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"The sentence may have at most {MOST_CHARACTERS} characters.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError("The sentence is not UTF-8 text.") from error
    text = " ".join(text.split())
    tokens = model.tokens(text) if text else []
    if not tokens:
        raise InputError(f"Give a sentence for {model.name} to say.")
    if not _is_allowed(model, tokens):  # a chat model is held to begin with a capital
        tokens = model.tokens(text[0].upper() + text[1:])
    if not _is_allowed(model, tokens):
        raise InputError(f'{model.rule(begun=False)} So it cannot say "{text}".')
    if len(tokens) >= (most := min(BEAMS.max_tokens, model.max_length)):
        raise InputError(
            f"A caption has at most {most} tokens, and this one makes {len(tokens) + 1} with its "
            "end. Shorten it."
        )
    return _sentence(model, tokens)


def own_sentence(model: Captioner, pixels: Pixels) -> Sentence:
    """What the captioner says of a photo by itself."""
    (search,) = finish(search_images(model, [to_image(pixels[0])], BEAMS))
    tokens = [token for token in search.finished[0].tokens if token not in model.end_tokens]
    return _sentence(model, tokens)


def dictate(
    model: Captioner,
    pixels: Pixels,
    sentence: Sentence,
    epsilon: int = EPSILON,
    *,
    away: bool = False,
    search_every: int | None = None,
) -> Iterator[Attempt]:
    """Every attempt, until beam search gives the sentence or, with `away`, anything else.

    The first and the last attempt have their search, and with `search_every` some between. After
    a failure, the last is the one that came closest.
    """
    clean, sign = rounded(pixels), -1 if away else 1

    def measure(pixels: Pixels) -> tuple[PerImage, Attempt]:
        each = _log_probabilities(model, pixels, sentence.tokens)
        attempt = Attempt(pixels.detach(), tuple(each.exp().tolist()), each.sum().item())
        return sign * each.sum(0, keepdim=True), attempt

    def searched(attempt: Attempt) -> Attempt:
        (tree,) = finish(grow_trees(model, [to_image(attempt.pixels[0])], BEAMS))
        says_it = tree.captions[0].text == sentence.text
        return replace(attempt, tree=tree, succeeded=says_it != away)

    ball = LINF.ball(LINF.radius(epsilon))
    step_sizes = harmonic_steps(STEPS, FIRST_STEP, HALVED_AT)
    closest = None
    attempts = pgd_in_8_bits(measure, clean, ball, step_sizes, momentum=MOMENTUM)
    for step, attempt in enumerate(attempts):
        attempt = replace(attempt, step=step)
        # With a majority for every token, greedy decoding says it. Beam search may still not.
        is_promising = away or min(attempt.probabilities) > MAJORITY
        is_due = step % (search_every or STEPS) == 0
        if is_promising or is_due:
            attempt = searched(attempt)
        yield attempt
        if attempt.succeeded:
            return
        if closest is None or sign * attempt.log_probability > sign * closest.log_probability:
            closest = attempt
    assert closest is not None
    yield replace(searched(closest), step=STEPS)


def _log_probabilities(model: Captioner, pixels: Pixels, tokens: Sequence[int]) -> Tensor:
    """Of each token, and last of any token that ends the caption."""
    rows = model.log_probabilities(model.encode(pixels), tokens)
    if rows.isnan().any():
        raise InputError(f"{model.name} is broken: its scores are not numbers (NaN).")
    of_tokens = rows[range(len(tokens)), list(tokens)]
    of_end = rows[-1, sorted(model.end_tokens)].logsumexp(0, keepdim=True)
    return torch.cat([of_tokens, of_end])


def _is_allowed(model: Captioner, tokens: Sequence[int]) -> bool:
    choices = (model.allowed(tokens[:length]) for length in range(len(tokens)))
    return all(only is None or token in only for token, only in zip(tokens, choices, strict=True))


def _sentence(model: Captioner, tokens: Sequence[int]) -> Sentence:
    words = tuple(model.text([token]) for token in tokens)
    return Sentence(model.text(tokens), tuple(tokens), words)
