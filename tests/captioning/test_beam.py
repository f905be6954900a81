from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vitdemo
from tests import tiny
from vitdemo.api.models import ModelRef
from vitdemo.captioning.beam import BeamSettings, beam_search
from vitdemo.captioning.search import search_images
from vitdemo.captioning.tree import grow_trees
from vitdemo.models.captioner import Captioner
from vitdemo.progress import finish

END = 0


class Toy(Captioner):
    """Its images are seeds, and its next token's odds depend on the seed and all tokens so far."""

    end_tokens = frozenset({END})

    def __init__(self, ends=True):
        super().__init__()
        self.ends = ends

    def logits(self, path):
        generator = torch.Generator().manual_seed(hash(path) % 2**32)
        logits = 2 * torch.randn(3, generator=generator)
        logits[END] -= 0 if self.ends else 1e4
        return logits

    def encode_images(self, images):
        return torch.tensor(images)

    def start(self, encodings):
        paths = [(seed,) for seed in encodings.tolist()]

        def advance(parents, tokens):
            paths[:] = [(*paths[p], t) for p, t in zip(parents, tokens.tolist(), strict=True)]
            return torch.stack([self.logits(path) for path in paths])

        return torch.stack([self.logits(path) for path in paths]), advance


@given(st.integers(0, 999), st.sampled_from([0.0, 0.5, 1.0, 2.0]))
def test_a_wide_beam_finds_what_exhaustive_search_finds(seed, penalty):
    toy = Toy()

    def score(tokens):
        steps = (toy.logits((seed, *tokens[:i])).log_softmax(0)[t] for i, t in enumerate(tokens))
        return sum(steps).item() / len(tokens) ** penalty

    ended = [(*words, END) for length in range(4) for words in product((1, 2), repeat=length)]
    best = max([*ended, *product((1, 2), repeat=4)], key=score)
    (search,) = finish(
        search_images(toy, [seed], BeamSettings(width=40, length_penalty=penalty, max_tokens=4))
    )
    assert search.finished[0].tokens == best
    assert search.finished[0].score(penalty) == pytest.approx(score(best), abs=1e-5)


@given(st.lists(st.integers(0, 999), min_size=2, max_size=4), st.integers(1, 4))
def test_a_batch_equals_its_images_one_by_one(seeds, width):
    together = finish(search_images(Toy(), seeds, BeamSettings(width=width, max_tokens=8)))
    assert together == [
        finish(search_images(Toy(), [s], BeamSettings(width=width, max_tokens=8)))[0] for s in seeds
    ]


@given(st.integers(0, 999), st.integers(1, 5), st.sampled_from([0.0, 1.0, 2.0]), st.integers(1, 8))
def test_the_batched_search_finds_what_the_plain_one_finds(seed, width, penalty, max_tokens):
    toy, settings = Toy(), BeamSettings(width, penalty, max_tokens)
    plain = beam_search(lambda said: toy.logits((seed, *said)).log_softmax(0), {END}, settings)
    _, search = finish(search_images(toy, [seed + 1, seed], settings))
    assert [found.tokens for found in search.finished] == [beam.tokens for beam in plain]
    assert [found.log_probability for found in search.finished] == pytest.approx(
        [beam.log_probability for beam in plain], abs=1e-4
    )


def test_a_decoder_that_never_ends_gives_its_best_unfinished_caption_flagged():
    (search,) = finish(search_images(Toy(ends=False), [0], BeamSettings(width=2, max_tokens=5)))
    assert [(len(found.tokens), found.fate) for found in search.finished] == [(5, "cut")] * 2


@pytest.mark.parametrize(("width", "penalty"), [(2, 1.0), (3, 0.0), (4, 2.0), (5, 1.0)])
def test_blips_beams_equal_generates(saved, width, penalty):
    model = vitdemo.load(saved("blip"), device="cpu")
    images = [tiny.noise(seed) for seed in range(4)]
    searches = finish(
        search_images(
            model, images, BeamSettings(width=width, length_penalty=penalty, max_tokens=10)
        )
    )
    theirs = model.network.generate(
        model.processor.image_processor(images, return_tensors="pt").pixel_values,
        num_beams=width,
        num_return_sequences=width,
        length_penalty=penalty,
        max_new_tokens=10,
        output_scores=True,
        return_dict_in_generate=True,
    )
    ours = [found for search in searches for found in search.finished]
    assert any(found.fate == "finished" for found in ours)
    for found, tokens, score in zip(ours, theirs.sequences, theirs.sequences_scores, strict=True):
        assert list(found.tokens) == tokens[1 : 1 + len(found.tokens)].tolist()
        assert found.score(penalty) == pytest.approx(score.item(), abs=1e-4)


def test_the_tree_spells_each_caption_with_its_probabilities(saved):
    trees = finish(
        grow_trees(
            ModelRef(saved("blip")).load(),
            [tiny.noise(s) for s in range(9)],
            BeamSettings(max_tokens=6),
        )
    )
    assert len(trees) == 9
    for tree in trees:
        assert all(sum(node.fate == "kept" for node in step) <= 3 for step in tree.steps)
        for found in tree.captions:
            path, place = [], found.place
            for step in reversed(tree.steps[: found.step + 1]):
                path.insert(0, step[place])
                place = step[place].parent
            assert "".join(node.word for node in path).replace("␣", "") == found.text
            logs = torch.tensor([node.probability for node in path]).log()
            assert logs.mean().item() == pytest.approx(found.score, abs=1e-4)


@given(st.integers(0, 999), st.integers(1, 3))
def test_no_blocked_run_comes_twice(seed, n):
    (search,) = finish(
        search_images(Toy(ends=False), [seed], BeamSettings(max_tokens=12, no_repeat=n))
    )
    assert search.finished
    for found in search.finished:
        runs = [found.tokens[start : start + n] for start in range(len(found.tokens) - n + 1)]
        assert len(set(runs)) == len(runs)


@given(st.integers(0, 999))
def test_forced_tokens_begin_every_caption_at_their_own_probability(seed):
    (search,) = finish(search_images(Toy(), [seed], BeamSettings(forced=(2, 2, 1), max_tokens=4)))
    assert {found.tokens[:3] for found in search.finished} == {(2, 2, 1)}
    (first,) = search.steps[0]
    assert first.log_probability == pytest.approx(Toy().logits((seed,)).log_softmax(0)[2].item())
