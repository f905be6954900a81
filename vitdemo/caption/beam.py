"""Beam search, with a record of every step. Its rules are those of transformers' `generate()`.

At each step every live beam is extended by every token, and the likeliest extensions are kept.
One that ends leaves the beam and waits among the finished captions, which compete on
log-probability / length ** length_penalty.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from PIL import Image

from vitdemo.models.captioner import Captioner

Fate = Literal["kept", "pruned", "finished", "cut"]  # cut: it reached the limit without ending


@dataclass(frozen=True)
class Candidate:
    tokens: tuple[int, ...]
    log_probability: float  # of all its tokens together
    token_log_probability: float  # of the last one, given those before
    fate: Fate

    def score(self, length_penalty: float) -> float:
        return self.log_probability / len(self.tokens) ** length_penalty


@dataclass
class Search:
    """The search for one image."""

    width: int
    length_penalty: float
    max_tokens: int
    end_tokens: frozenset[int]
    live: list[Candidate] = field(default_factory=lambda: [Candidate((), 0.0, 0.0, "kept")])
    finished: list[Candidate] = field(default_factory=list)  # the best first
    steps: list[list[Candidate]] = field(default_factory=list)

    def advance(self, log_probabilities: torch.Tensor) -> list[int]:
        """One step, given (live beams, vocabulary). Returns the parent of each new live beam."""
        so_far = log_probabilities.new_tensor([beam.log_probability for beam in self.live])
        totals = (so_far[:, None] + log_probabilities).flatten()
        # Enough candidates that `width` go on even if every beam's best moves are to end.
        best = totals.topk(min((1 + len(self.end_tokens)) * self.width, len(totals)))
        beams, parents = self.live, []
        self.live = []
        self.steps.append([])
        ranked = zip(best.values.tolist(), best.indices.tolist(), strict=True)
        for rank, (total, index) in enumerate(ranked):
            parent, token = divmod(index, log_probabilities.shape[1])
            beam = beams[parent]
            fate = self._fate(token, rank)
            candidate = Candidate((*beam.tokens, token), total, total - beam.log_probability, fate)
            self.steps[-1].append(candidate)
            if fate == "kept":
                self.live.append(candidate)
                parents.append(parent)
            elif fate != "pruned":
                self.finished.append(candidate)
        self.finished.sort(key=lambda caption: -caption.score(self.length_penalty))
        del self.finished[self.width :]
        if not self._can_improve():
            self.live, parents = [], []
        return parents

    def _fate(self, token: int, rank: int) -> Fate:
        ends = token in self.end_tokens
        if not ends and len(self.steps) < self.max_tokens:
            return "kept" if len(self.live) < self.width else "pruned"
        if rank >= self.width:
            return "pruned"
        return "finished" if ends else "cut"

    def _can_improve(self) -> bool:
        """Whether the best live beam, were it to end as it is, would beat a finished caption."""
        if not self.live or len(self.finished) < self.width:
            return bool(self.live)
        best, worst = self.live[0], self.finished[-1]
        return best.score(self.length_penalty) > worst.score(self.length_penalty)


@torch.no_grad()
def beam_search(
    captioner: Captioner,
    images: Sequence[Image.Image],
    *,
    width: int = 3,
    length_penalty: float = 1.0,
    max_tokens: int = 30,
) -> Iterator[list[Search]]:
    """The searches of all images, after each step. Their live beams share one batch."""
    searches = [Search(width, length_penalty, max_tokens, captioner.end_tokens) for _ in images]
    logits, advance = captioner.start(images)
    while True:
        log_probabilities = logits.float().log_softmax(-1)
        rows, first = [], 0
        for search in searches:
            if count := len(search.live):
                parents = search.advance(log_probabilities[first : first + count])
                rows += [first + parent for parent in parents]
                first += count
        yield searches
        if not rows:
            return
        tokens = [beam.tokens[-1] for search in searches for beam in search.live]
        logits = advance(*torch.tensor([rows, tokens], device=logits.device))
