"""Beam search, with a record of every step. Its rules are those of transformers' `generate()`.

At each step every live beam is extended by every token, and the likeliest extensions are kept.
One that ends leaves the beam and waits among the finished captions, which compete on
log-probability / length ** length_penalty.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from PIL import Image
from torch import Tensor

from vitdemo.models.captioner import Captioner

Fate = Literal["kept", "pruned", "finished", "cut"]  # cut: it reached the limit without ending
ALTERNATIVES = 5


@dataclass(frozen=True)
class Candidate:
    tokens: tuple[int, ...]
    log_probability: float  # of all its tokens together
    token_log_probability: float  # of the last one, given those before
    fate: Fate

    def score(self, length_penalty: float) -> float:
        return self.log_probability / len(self.tokens) ** length_penalty


@dataclass(frozen=True)
class Rules:
    width: int = 3
    length_penalty: float = 1.0
    max_tokens: int = 30  # after the forced ones
    no_repeat: int = 0  # no run of this many tokens may come twice; 0 allows any
    forced: tuple[int, ...] = ()  # every caption begins with these


@dataclass(frozen=True)
class Outlook:
    """What the decoder made of one beam, before the search chose from it."""

    likeliest: list[tuple[int, float]]  # tokens, with their probabilities
    looked: Tensor | None


@dataclass
class Search:
    """The search for one image."""

    rules: Rules
    end_tokens: frozenset[int]
    live: list[Candidate] = field(default_factory=lambda: [Candidate((), 0.0, 0.0, "kept")])
    finished: list[Candidate] = field(default_factory=list)  # the best first
    steps: list[list[Candidate]] = field(default_factory=list)
    outlooks: dict[tuple[int, ...], Outlook] = field(default_factory=dict)  # by the beam's tokens

    def advance(self, log_probabilities: Tensor) -> list[int]:
        """One step, given (live beams, vocabulary). Returns the parent of each new live beam."""
        so_far = log_probabilities.new_tensor([beam.log_probability for beam in self.live])
        totals = self._allowed(so_far[:, None] + log_probabilities).flatten()
        # Enough candidates that `width` go on even if every beam's best moves are to end.
        best = totals.topk(min((1 + len(self.end_tokens)) * self.rules.width, len(totals)))
        beams, parents = self.live, []
        self.live = []
        self.steps.append([])
        ranked = zip(best.values.tolist(), best.indices.tolist(), strict=True)
        for rank, (total, index) in enumerate(ranked):
            if total == -math.inf:
                break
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
        self.finished.sort(key=lambda caption: -caption.score(self.rules.length_penalty))
        del self.finished[self.rules.width :]
        if not self._can_improve():
            self.live, parents = [], []
        return parents

    def note(self, log_probabilities: Tensor, looked: Tensor | None) -> None:
        likeliest = log_probabilities.topk(min(ALTERNATIVES, log_probabilities.shape[1]))
        tokens, chances = likeliest.indices.tolist(), likeliest.values.exp().tolist()
        for row, beam in enumerate(self.live):
            possible = [pair for pair in zip(tokens[row], chances[row], strict=True) if pair[1]]
            self.outlooks[beam.tokens] = Outlook(possible, None if looked is None else looked[row])

    def _allowed(self, totals: Tensor) -> Tensor:
        """Rules a token out with minus infinity, which leaves the others' scores as they are."""
        step, forced, n = len(self.steps), self.rules.forced, self.rules.no_repeat
        if step < len(forced):
            others = torch.arange(totals.shape[1], device=totals.device) != forced[step]
            return totals.masked_fill(others, -math.inf)
        for row, beam in enumerate(self.live if n else ()):
            runs = (beam.tokens[start : start + n] for start in range(step - n + 1))
            totals[
                row, [run[-1] for run in runs if run[:-1] == beam.tokens[step - n + 1 :]]
            ] = -math.inf
        return totals

    def _fate(self, token: int, rank: int) -> Fate:
        ends = token in self.end_tokens
        if not ends and len(self.steps) < len(self.rules.forced) + self.rules.max_tokens:
            return "kept" if len(self.live) < self.rules.width else "pruned"
        if rank >= self.rules.width:
            return "pruned"
        return "finished" if ends else "cut"

    def _can_improve(self) -> bool:
        """Whether the best live beam, were it to end as it is, would beat a finished caption."""
        if not self.live or len(self.finished) < self.rules.width:
            return bool(self.live)
        best, worst = self.live[0], self.finished[-1]
        return best.score(self.rules.length_penalty) > worst.score(self.rules.length_penalty)


@torch.no_grad()
def beam_search(
    captioner: Captioner, images: Sequence[Image.Image], rules: Rules, *, outlooks: bool = False
) -> Iterator[list[Search]]:
    """The searches of all images, after each step. Their live beams share one batch."""
    searches = [Search(rules, captioner.end_tokens) for _ in images]
    following, advance = captioner.start(images, maps=outlooks)
    while True:
        log_probabilities, looked = following.logits.float().log_softmax(-1), following.looked
        rows, first = [], 0
        for search in (search for search in searches if search.live):
            own = slice(first, first + len(search.live))
            if outlooks:
                search.note(log_probabilities[own], None if looked is None else looked[own].cpu())
            rows += [first + parent for parent in search.advance(log_probabilities[own])]
            first = own.stop
        yield searches
        if not rows:
            return
        tokens = [beam.tokens[-1] for search in searches for beam in search.live]
        following = advance(*torch.tensor([rows, tokens], device=log_probabilities.device))
