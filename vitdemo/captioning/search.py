"""The beam search of `beam.py` for a batch of images, with a record of every step."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from PIL import Image
from torch import Tensor

from vitdemo.captioning.beam import Beam, BeamSettings
from vitdemo.models.captioner import Captioner

Fate = Literal["kept", "pruned", "finished", "cut"]  # cut: it reached the limit without ending
SHOWN_TOKENS = 5


@dataclass(frozen=True)
class Candidate(Beam):
    token_log_probability: float = 0.0  # of the last token, given those before
    fate: Fate = "kept"


@dataclass(frozen=True)
class Alternatives:
    """What the decoder made of one beam, before the search chose from it."""

    likeliest: list[tuple[int, float]]  # tokens, with their probabilities
    attention: Tensor | None


@dataclass
class Search:
    """The search for one image."""

    settings: BeamSettings
    end_tokens: frozenset[int]
    live: list[Candidate] = field(default_factory=lambda: [Candidate()])
    finished: list[Candidate] = field(default_factory=list)  # the best first
    steps: list[list[Candidate]] = field(default_factory=list)
    alternatives: dict[tuple[int, ...], Alternatives] = field(
        default_factory=dict
    )  # by the beam's tokens

    def advance(self, log_probabilities: Tensor) -> list[int]:
        """One step, given (live beams, vocabulary). Returns the parent of each new live beam."""
        so_far = log_probabilities.new_tensor([beam.log_probability for beam in self.live])
        totals = self._allowed(so_far[:, None] + log_probabilities).flatten()
        # Enough candidates that `width` go on even if every beam's best moves are to end.
        best = totals.topk(min((1 + len(self.end_tokens)) * self.settings.width, len(totals)))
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
        self.finished.sort(key=lambda caption: -caption.score(self.settings.length_penalty))
        del self.finished[self.settings.width :]
        if not self._can_improve():
            self.live, parents = [], []
        return parents

    def record(self, log_probabilities: Tensor, attention: Tensor | None) -> None:
        likeliest = log_probabilities.topk(min(SHOWN_TOKENS, log_probabilities.shape[1]))
        tokens, chances = likeliest.indices.tolist(), likeliest.values.exp().tolist()
        for row, beam in enumerate(self.live):
            possible = [pair for pair in zip(tokens[row], chances[row], strict=True) if pair[1]]
            self.alternatives[beam.tokens] = Alternatives(
                possible, None if attention is None else attention[row]
            )

    def _allowed(self, totals: Tensor) -> Tensor:
        """Rules a token out with minus infinity, which leaves the others' scores as they are."""
        step, forced, n = len(self.steps), self.settings.forced, self.settings.no_repeat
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
        if not ends and len(self.steps) < len(self.settings.forced) + self.settings.max_tokens:
            return "kept" if len(self.live) < self.settings.width else "pruned"
        if rank >= self.settings.width:
            return "pruned"
        return "finished" if ends else "cut"

    def _can_improve(self) -> bool:
        """Whether the best live beam, were it to end as it is, would beat a finished caption."""
        if not self.live or len(self.finished) < self.settings.width:
            return bool(self.live)
        best, worst = self.live[0], self.finished[-1]
        return best.score(self.settings.length_penalty) > worst.score(self.settings.length_penalty)


@torch.no_grad()
def search_images(
    captioner: Captioner,
    images: Sequence[Image.Image],
    settings: BeamSettings,
    *,
    record: bool = False,
) -> Iterator[list[Search]]:
    """The searches of all images, after each step. Their live beams share one batch."""
    searches = [Search(settings, captioner.end_tokens) for _ in images]
    following, advance = captioner.start(images, maps=record)
    while True:
        log_probabilities, attention = following.logits.float().log_softmax(-1), following.attention
        rows, first = [], 0
        for search in (search for search in searches if search.live):
            own = slice(first, first + len(search.live))
            if record:
                search.record(
                    log_probabilities[own], None if attention is None else attention[own].cpu()
                )
            rows += [first + parent for parent in search.advance(log_probabilities[own])]
            first = own.stop
        yield searches
        if not rows:
            return
        tokens = [beam.tokens[-1] for search in searches for beam in search.live]
        following = advance(*torch.tensor([rows, tokens], device=log_probabilities.device))
