"""Beam search, with the rules of transformers' `generate()`.

Taking the likeliest token at each step can miss the likeliest caption, and trying every caption
takes too long. Beam search keeps the few best beginnings, and extends them all at once.

This is the method alone. `search.py` runs it for many images, with a cache and a record of every
step, and a test holds that to this.
"""

from collections.abc import Callable, Set
from dataclasses import dataclass

from jaxtyping import Float
from torch import Tensor


@dataclass(frozen=True)
class BeamSettings:
    width: int = 3
    length_penalty: float = 1.0
    max_tokens: int = 30
    # Only `search.py` has these.
    no_repeat: int = 0  # no run of this many tokens may come twice; 0 allows any
    forced: tuple[int, ...] = ()  # every caption begins with these, before its `max_tokens`


@dataclass(frozen=True)
class Beam:
    tokens: tuple[int, ...] = ()
    log_probability: float = 0.0  # of all its tokens together

    def score(self, length_penalty: float) -> float:
        """Every token lowers the log-probability, so without this the shortest caption wins."""
        return self.log_probability / len(self.tokens) ** length_penalty


def beam_search(
    next_token: Callable[[tuple[int, ...]], Float[Tensor, " vocabulary"]],
    end_tokens: Set[int],
    settings: BeamSettings,
) -> list[Beam]:
    """The best captions, the winner first. `next_token` gives the log-probability of each token."""
    width, live = settings.width, [Beam()]
    finished: list[Beam] = []

    def score(beam: Beam) -> float:
        return beam.score(settings.length_penalty)

    for length in range(1, settings.max_tokens + 1):
        # Every beam is extended by every token. Probabilities multiply, so their logarithms add.
        candidates = [
            Beam((*beam.tokens, token), beam.log_probability + log_probability)
            for beam in live
            for token, log_probability in enumerate(next_token(beam.tokens).tolist())
        ]
        candidates.sort(key=lambda beam: beam.log_probability, reverse=True)

        # The likeliest go on. One that has ended leaves the beam, and waits among the finished.
        live = []
        for rank, beam in enumerate(candidates):
            if beam.tokens[-1] in end_tokens or length == settings.max_tokens:
                finished += [beam] if rank < width else []
            elif len(live) < width:
                live.append(beam)
        finished = sorted(finished, key=score, reverse=True)[:width]

        # Stop once the best live beam, were it to end as it is, would beat no finished caption.
        if not live or (len(finished) == width and score(live[0]) <= score(finished[-1])):
            break
    return finished
