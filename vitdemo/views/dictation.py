"""A photo on its way to a caption of the attacker's choice."""

from dataclasses import dataclass, replace
from typing import Self

from PIL import Image

from vitdemo.captioning.dictation import Attempt, Sentence
from vitdemo.captioning.tree import Node
from vitdemo.data.images import to_image
from vitdemo.models.preprocess import Pixels


@dataclass(frozen=True)
class DictationChoice:
    query: int | None = None  # an example sentence, for when none is typed


@dataclass(frozen=True)
class Said:
    step: int  # of the attack, at which the captioner first said it
    text: str


@dataclass(frozen=True)
class Searched:
    """The latest beam search."""

    step: int  # of the attack
    steps: tuple[tuple[Node, ...], ...]
    best: tuple[int, int]  # the step and place of the best caption's last node


@dataclass(frozen=True)
class Dictation:
    model: str
    sentence: str
    words: tuple[str, ...]
    epsilon: int
    clean: Image.Image
    attacked: Image.Image
    away: bool = False  # the sentence is the captioner's own, and any other is a success
    query: int | None = None
    step: int = 0
    probabilities: tuple[float, ...] = ()  # of each word, and then of the end
    said: tuple[Said, ...] = ()  # each new caption on the way
    searched: Searched | None = None
    succeeded: bool | None = None  # None while the attack goes on

    @classmethod
    def of(cls, model: str, pixels: Pixels, sentence: Sentence, epsilon: int) -> Self:
        """Before the first step."""
        clean = to_image(pixels[0])
        return cls(model, sentence.text, sentence.words, epsilon, clean=clean, attacked=clean)

    def after(self, attempt: Attempt) -> Self:
        said, searched = self.said, self.searched
        if attempt.tree:
            best = attempt.tree.captions[0]
            searched = Searched(attempt.step, attempt.tree.steps, (best.step, best.place))
            if not said or said[-1].text != best.text:
                said += (Said(attempt.step, best.text),)
        return replace(
            self,
            attacked=to_image(attempt.pixels[0]),
            step=attempt.step,
            probabilities=attempt.probabilities,
            said=said,
            searched=searched,
        )
