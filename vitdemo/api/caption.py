"""`caption`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, Unpack

from torch import Tensor

from vitdemo.api.inputs import (
    AnyImage,
    AnyModel,
    InputImage,
    ModelKeywords,
    any_images,
    any_model,
    image_notices,
)
from vitdemo.api.models import as_captioner
from vitdemo.api.results import Result, about
from vitdemo.caller import setting
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.tree import Tree, grow_trees, with_word_maps
from vitdemo.data.images import to_image
from vitdemo.errors import InputError, check_range
from vitdemo.notices import announce
from vitdemo.progress import with_progress_bar
from vitdemo.storage import claims

MAX_BEGIN = 2000  # characters
MAX_BEAMS, MAX_TOKENS = 32, 256


@dataclass(frozen=True)
class Caption:
    text: str
    score: float
    finished: bool  # False if it reached the length limit without ending

    @classmethod
    def all_of(cls, tree: Tree) -> tuple[Self, ...]:
        return tuple(cls(each.text, each.score, each.finished) for each in tree.captions)


@dataclass(frozen=True)
class CaptionedImage:
    file: str | None
    captions: tuple[Caption, ...]
    source: InputImage = field(repr=False, kw_only=True)
    tree: Tree = field(repr=False, kw_only=True)


@dataclass(frozen=True)
class Captions(Result):
    suffixes = (".json", ".csv", ".html")
    images: tuple[CaptionedImage, ...]
    # For the first image's best caption. A map lies over the whole photo. An LSTM has none.
    word_maps: list[tuple[str, Tensor]]
    settings: BeamSettings = field(repr=False, kw_only=True)

    @property
    def captions(self) -> tuple[Caption, ...]:
        """The first image's, the best first."""
        return self.images[0].captions

    def __str__(self) -> str:
        lines = [f"Model: {self.model}"]
        for number, image in enumerate(self.images):
            lines.append(image.file or f"Image {number}")
            lines += [
                f"  {each.score:6.3f}  {each.text}{'' if each.finished else ' [unfinished]'}"
                for each in image.captions
            ]
        return "\n".join(lines)

    def _table(self) -> Iterable[Iterable[object]]:
        yield "file", "caption", "score", "finished"
        for number, image in enumerate(self.images):
            yield image.file or number, *vars(image.captions[0]).values()

    def _message(self) -> object:
        from vitdemo.views.beams import Beams

        first = self.images[0]
        return Beams.of(self.model, to_image(first.source.open()), first.tree, self.settings)


@claims("out")
def caption(
    model: AnyModel,
    image: AnyImage | Sequence[AnyImage],
    *,
    beams: int = 3,
    length_penalty: float = 1.0,
    max_tokens: int = 30,
    no_repeat: int = 0,
    begin: str = "",
    out: str | Path | None = None,
    seed: int = 0,
    **keywords: Unpack[ModelKeywords],
) -> Captions:
    """Captions by beam search, for an image or for each of several."""
    settings = beam_settings(beams, length_penalty, no_repeat, max_tokens)
    _check_begin(begin)
    images = any_images(image)
    if out:
        Captions.check_path(out, [model, *images])
    loaded = as_captioner(any_model(model, "captioner", keywords, map(InputImage.open, images)))
    announce(loaded.notices)

    photos = (to_image(each.open()) for each in images)
    first, *others = with_progress_bar(
        grow_trees(loaded, photos, settings, begin=begin, words=True),
        loaded.name,
        lambda so_far: sum(bool(tree.stop) for tree in so_far) / len(images),
    )
    first = with_word_maps(loaded, to_image(images[0].open()), first, 0)
    found = (
        CaptionedImage(each.file, Caption.all_of(tree), source=each, tree=tree)
        for each, tree in zip(images, [first, *others], strict=True)
    )
    words = first.captions[0].words
    result = Captions(
        images=tuple(found),
        word_maps=[(word.text, word.map) for word in words if word.map is not None],
        settings=settings,
        **about(
            loaded,
            *image_notices(images),
            inputs=images,
            beams=beams,
            length_penalty=length_penalty,
            max_tokens=max_tokens,
            no_repeat=no_repeat,
            begin=begin,
            seed=seed,
        ),
    )
    announce(result.notices, said=loaded.notices)
    if out:
        result.save(out)
    return result


def _check_begin(begin: str) -> None:
    if len(begin) > MAX_BEGIN:
        raise InputError(
            f"{setting('begin')} may have at most {MAX_BEGIN:,} characters, and not {len(begin):,}."
        )
    try:
        begin.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{setting('begin')} is not UTF-8 text.") from error


def beam_settings(
    beams: int, length_penalty: float, no_repeat: int, max_tokens: int = BeamSettings.max_tokens
) -> BeamSettings:
    check_range("beams", beams, 1, MAX_BEAMS)
    check_range("length_penalty", length_penalty, -5, 5)
    check_range("no_repeat", no_repeat, 0, MAX_TOKENS)
    check_range("max_tokens", max_tokens, 1, MAX_TOKENS)
    return BeamSettings(beams, length_penalty, max_tokens, no_repeat)
