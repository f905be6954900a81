"""A captioner trained here: any encoder with either decoder, and its checkpoint's config."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from vitdemo.data.words import words
from vitdemo.errors import InputError, some_of
from vitdemo.models.base import Model
from vitdemo.models.captioner import CROSS_ATTENTION, Advance, Captioner, NextLogits, Rows
from vitdemo.models.encoder import Encoder, Features
from vitdemo.models.files.checkpoint import BASE64, FORMAT_VERSION, Checksum
from vitdemo.models.networks.lstm_decoder import LSTMDecoder
from vitdemo.models.networks.transformer_decoder import TransformerDecoder
from vitdemo.models.preprocess import Pixels

SPECIAL = ("<pad>", "<start>", "<unk>", "<end>")
PAD, START, UNKNOWN, END = range(4)
SHORT_SHARE = 0.8  # of a batch's captions; in Flickr8k the rest are up to twice as long


@dataclass(frozen=True)
class DecoderConfig:
    kind: Literal["transformer", "lstm"] = "transformer"
    dropout: float = 0.2
    # The rest is for the Transformer. `side` is that of the grid to which the features are pooled.
    side: int = 7
    width: int = 256
    depth: int = 3
    heads: int = 4

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(f"A width of {self.width} does not divide among {self.heads} heads.")

    def built(self, channels: int, words: int) -> LSTMDecoder | TransformerDecoder:
        if self.kind == "lstm":
            return LSTMDecoder(channels, words, self.dropout)
        shape = {"side": self.side, "width": self.width, "depth": self.depth, "heads": self.heads}
        return TransformerDecoder(channels, words, self.dropout, **shape)


@dataclass(frozen=True)
class CaptionerCheckpoint:
    """What `config.json` holds."""

    base: str  # the encoder, of which only what training changed is stored
    decoder: DecoderConfig
    vocabulary: tuple[str, ...]
    history: tuple[dict[str, int | float], ...] = ()
    scores: dict[str, int | float] = field(default_factory=dict)  # on the test split
    kind: Literal["captioner"] = "captioner"
    vitdemo_format: int = FORMAT_VERSION
    base_checksum: Checksum | None = None
    trained_on: Annotated[str, Field(pattern=BASE64)] | None = None  # see evaluation/seen.py
    tuned_from: str | None = None  # the captioner that training started from
    planned_epochs: int | None = None  # more than `history` has, if the run was stopped


def _without_special(logits: Tensor) -> Tensor:
    """No caption may say <pad>, <start> or <unk>."""
    return logits.index_fill(-1, torch.arange(END, device=logits.device), -torch.inf)


class TrainedCaptioner(Captioner):
    end_tokens = frozenset({END})
    batch_size = 32

    def __init__(self, name: str, config: CaptionerCheckpoint, base: Model) -> None:
        super().__init__()
        self.name, self.vocabulary, shape = name, config.vocabulary, config.decoder
        self.numbers = {word: number for number, word in enumerate(self.vocabulary)}
        self.trained_on = config.trained_on
        self.encoder = Encoder(base, shape.side)
        self.preprocess = self.encoder.preprocess
        with torch.no_grad():
            channels = self.encoder(torch.zeros(1, 3, *self.preprocess.size)).shape[-1]
        self.decoder = shape.built(channels, len(self.vocabulary))
        self.image_attention = CROSS_ATTENTION if shape.kind == "transformer" else None

    def forward(self, images: Pixels | Features, owners: Rows, tokens: Tensor) -> Tensor:
        """The logits of every token after the first, row after row and without the padding.

        Row i is of the image `owners[i]`. Give the rows from short to long: the last few are
        decoded apart, so that the many short ones need not be padded to their length.
        """
        features = self.encoder(images) if images.ndim == 4 else images
        cut, logits = [int(SHORT_SHARE * len(tokens))], []
        for own, rows in zip(owners.tensor_split(cut), tokens.tensor_split(cut), strict=True):
            if length := int((rows != PAD).any(0).sum()):
                real = rows[:, 1:length] != PAD
                logits.append(self.decoder(features, own, rows[:, : length - 1])[real])
        return torch.cat(logits)

    def encode(self, pixels: Pixels) -> Features:
        return self.encoder(self.preprocess.fit(pixels))

    def logits_along(self, encodings: Features, tokens: Sequence[int]) -> Tensor:
        inputs = torch.tensor([[START, *tokens]], device=self.device)
        owner = torch.zeros(1, dtype=torch.long, device=self.device)
        return _without_special(self.decoder(encodings, owner, inputs)[0])

    def start(self, encodings: Features) -> tuple[NextLogits, Advance]:
        step = self.decoder.begin(encodings)

        def advance(parents: Rows, tokens: Rows) -> NextLogits:
            return _without_special(step(parents, tokens))

        rows = torch.arange(len(encodings), device=self.device)
        return advance(rows, torch.full_like(rows, START)), advance

    def text(self, tokens: Sequence[int]) -> str:
        return " ".join(self.vocabulary[token] for token in tokens if token != END)

    def tokens(self, text: str) -> list[int]:
        if unknown := [f'"{word}"' for word in words(text) if word not in self.numbers]:
            raise InputError(f"{self.name} does not know {some_of(unknown)}.")
        return [self.numbers[word] for word in words(text)]
