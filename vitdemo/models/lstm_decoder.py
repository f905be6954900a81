"""The decoder of Show and Tell (Vinyals et al. 2015): the image is the LSTM's first word."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from vitdemo.models.captioner import Advance, Next, Rows
from vitdemo.models.encoder import Features

EMBEDDING, HIDDEN = 300, 512


class LSTMDecoder(nn.Module):
    def __init__(self, channels: int, vocabulary: int, dropout: float) -> None:
        super().__init__()
        self.image = nn.Linear(channels, EMBEDDING)
        self.words = nn.Embedding(vocabulary, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, HIDDEN, batch_first=True)
        self.drop = nn.Dropout(dropout)
        self.head = nn.Linear(HIDDEN, vocabulary)

    def forward(
        self, features: Features, owners: Rows, tokens: Int[Tensor, "rows length"]
    ) -> Float[Tensor, "rows length vocabulary"]:
        """The logits of the token after each of `tokens`. Row i is of the image `owners[i]`."""
        image = self.image(self.drop(features[:, :1]))[owners]
        outputs, _ = self.lstm(self.drop(torch.cat([image, self.words(tokens)], dim=1)))
        return self.head(self.drop(outputs[:, 1:]))

    def begin(self, features: Features, *, maps: bool) -> Advance:
        """Decoding a token at a time. The LSTM sees no grid, so it has no maps."""
        _, state = self.lstm(self.image(features[:, :1]))

        def advance(parents: Rows, tokens: Rows) -> Next:
            nonlocal state
            followed = tuple(part[:, parents] for part in state)
            outputs, state = self.lstm(self.words(tokens[:, None]), followed)
            return Next(self.head(outputs[:, 0]))

        return advance
