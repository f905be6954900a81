"""The beam search of `beam.py` for a batch of images, with a record of every step."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from PIL import Image
from torch import Tensor

from vitdemo.captioning.beam import Beam, BeamSettings
from vitdemo.errors import InputError
from vitdemo.models.captioner import Captioner, Encodings

Fate = Literal["kept", "pruned", "finished", "cut"]  # cut: it reached the limit without ending
# Why no step follows: no live beam beats a finished caption, the length limit, or no beam is left.
Stop = Literal["beaten", "limit", "exhausted"]
SHOWN_TOKENS = 5


@dataclass(frozen=True)
class Candidate(Beam):
    token_log_probability: float = 0.0  # of the last token, given those before
    fate: Fate = "kept"
    forced: bool = False  # the user's first words, or the model's rule, left no free choice


@dataclass
class BeamState:
    """The search for one image."""

    settings: BeamSettings
    end_tokens: frozenset[int]
    allowed: Callable[[tuple[int, ...]], frozenset[int] | None] = field(compare=False)
    live: list[Candidate] = field(default_factory=lambda: [Candidate()])
    finished: list[Candidate] = field(default_factory=list)  # the best first
    steps: list[list[Candidate]] = field(default_factory=list)
    # For each beam, its likeliest next tokens and their probabilities, before any rule applies.
    alternatives: dict[tuple[int, ...], list[tuple[int, float]]] = field(default_factory=dict)
    stop: Stop | None = None

    def advance(self, log_probabilities: Tensor) -> list[int]:
        """One step, given (live beams, vocabulary). Returns the parent of each new live beam."""
        so_far = log_probabilities.new_tensor([beam.log_probability for beam in self.live])
        choices = [self._choices(beam.tokens) for beam in self.live]
        totals = self._rule_out(so_far[:, None] + log_probabilities, choices).flatten()
        # Enough candidates that `width` go on even if every beam's best moves are to end.
        best = totals.topk(min((1 + len(self.end_tokens)) * self.settings.width, len(totals)))
        beams = self.live
        parents: list[int] = []
        self.live = []
        self.steps.append([])
        ranked = zip(best.values.tolist(), best.indices.tolist(), strict=True)
        for rank, (total, index) in enumerate(ranked):
            if total == -math.inf:
                break
            parent, token = divmod(index, log_probabilities.shape[1])
            beam = beams[parent]
            fate = self._fate(token, rank)
            candidate = Candidate(
                tokens=(*beam.tokens, token),
                log_probability=total,
                token_log_probability=total - beam.log_probability,
                fate=fate,
                forced=choices[parent] is not None,
            )
            self.steps[-1].append(candidate)
            if fate == "kept":
                self.live.append(candidate)
                parents.append(parent)
            elif fate != "pruned":
                self.finished.append(candidate)
        self.finished.sort(key=lambda caption: -caption.score(self.settings.length_penalty))
        del self.finished[self.settings.width :]
        self.stop = self._reason_to_stop()
        if self.stop:
            self.live, parents = [], []
        return parents

    def record(self, log_probabilities: Tensor) -> None:
        likeliest = log_probabilities.topk(min(SHOWN_TOKENS, log_probabilities.shape[1]))
        tokens, probabilities = likeliest.indices.tolist(), likeliest.values.exp().tolist()
        for row, beam in enumerate(self.live):
            pairs = zip(tokens[row], probabilities[row], strict=True)
            self.alternatives[beam.tokens] = [(token, each) for token, each in pairs if each > 0]

    def _choices(self, tokens: tuple[int, ...]) -> frozenset[int] | None:
        """The only tokens that may follow, or None if any may."""
        forced = self.settings.forced
        return (
            frozenset({forced[len(tokens)]}) if len(tokens) < len(forced) else self.allowed(tokens)
        )

    def _rule_out(self, totals: Tensor, choices: list[frozenset[int] | None]) -> Tensor:
        """Rules a token out with minus infinity, which leaves the others' scores as they are."""
        for row, beam, only in zip(totals, self.live, choices, strict=True):
            if only is not None:
                others = torch.ones_like(row, dtype=torch.bool)
                others[list(only)] = False
                row.masked_fill_(others, -math.inf)
            elif self.settings.no_repeat:
                row[_repeats(beam.tokens, self.settings.no_repeat)] = -math.inf
        return totals

    def _fate(self, token: int, rank: int) -> Fate:
        ends = token in self.end_tokens
        if not ends and len(self.steps) < len(self.settings.forced) + self.settings.max_tokens:
            return "kept" if len(self.live) < self.settings.width else "pruned"
        if rank >= self.settings.width:
            return "pruned"
        return "finished" if ends else "cut"

    def _reason_to_stop(self) -> Stop | None:
        if not self.live:
            return "limit" if any(each.fate == "cut" for each in self.steps[-1]) else "exhausted"
        if len(self.finished) < self.settings.width:
            return None
        # Would the best live beam, were it to end as it is, beat a finished caption?
        best, worst, penalty = self.live[0], self.finished[-1], self.settings.length_penalty
        return None if best.score(penalty) > worst.score(penalty) else "beaten"


def _repeats(tokens: tuple[int, ...], n: int) -> list[int]:
    """The tokens that would complete a run of `n` that has been said before."""
    runs = (tokens[start : start + n] for start in range(len(tokens) - n + 1))
    return [run[-1] for run in runs if run[:-1] == tokens[len(tokens) - n + 1 :]]


@torch.no_grad()
def search_images(
    captioner: Captioner,
    images: Sequence[Image.Image],
    settings: BeamSettings,
    *,
    record: bool = False,
) -> Iterator[list[BeamState]]:
    yield from search_encoded(captioner, captioner.encode_images(images), settings, record=record)


@torch.no_grad()
def search_encoded(
    captioner: Captioner, encodings: Encodings, settings: BeamSettings, *, record: bool = False
) -> Iterator[list[BeamState]]:
    """The searches of all images, after each step. Their live beams share one batch."""
    if (room := captioner.max_length - len(settings.forced)) < 1:
        raise InputError(
            f"{captioner.name} writes at most {captioner.max_length} tokens, and the first words "
            f"make {len(settings.forced)}."
        )
    settings = replace(settings, max_tokens=int(min(settings.max_tokens, room)))
    searches = [BeamState(settings, captioner.end_tokens, captioner.allowed) for _ in encodings]
    logits, advance = captioner.start(encodings)
    while True:
        log_probabilities = logits.float().log_softmax(-1)
        if log_probabilities.isnan().any():
            raise InputError(
                f"{captioner.name} is broken: its scores are not numbers (NaN). Its weights may be "
                "damaged, or its training may have diverged."
            )
        rows, first = [], 0
        for search in (search for search in searches if search.live):
            own = slice(first, first + len(search.live))
            if record:
                search.record(log_probabilities[own])
            rows += [first + parent for parent in search.advance(log_probabilities[own])]
            first = own.stop
        yield searches
        if not rows:
            return
        tokens = [beam.tokens[-1] for search in searches for beam in search.live]
        logits = advance(*torch.tensor([rows, tokens], device=log_probabilities.device))
