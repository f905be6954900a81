"""The decoder of Show and Tell (Vinyals et al. 2015): the image is the LSTM's first word."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from vitdemo.models.captioner import Advance, NextLogits, Rows
from vitdemo.models.encoder import Features

EMBEDDING, HIDDEN = 300, 512


class LSTMDecoder(nn.Module):
    def __init__(self, channels: int, vocabulary: int, dropout: float) -> None:
        super().__init__()
        # Without the norm, the image soon outgrows the words and saturates the gates.
        self.image = nn.Sequential(nn.Linear(channels, EMBEDDING), nn.LayerNorm(EMBEDDING))
        self.words = nn.Embedding(vocabulary, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, HIDDEN, batch_first=True)
        self.drop = nn.Dropout(dropout)
        self.head = nn.Linear(HIDDEN, vocabulary)
        nn.init.normal_(self.words.weight, std=0.3)
        # The image is shown only once, so the forget gates start open.
        nn.init.constant_(self.lstm.get_parameter("bias_hh_l0")[HIDDEN : 2 * HIDDEN], 2.0)

    def forward(
        self, features: Features, owners: Rows, tokens: Int[Tensor, "rows length"]
    ) -> Float[Tensor, "rows length vocabulary"]:
        """The logits of the token after each of `tokens`. Row i is of the image `owners[i]`."""
        image = self.image(self.drop(features[owners, :1]))
        inputs = torch.cat([image, self.drop(self.words(tokens))], dim=1)
        # Under any autocast cuDNN's LSTM computes in float16, where small gradients become zero.
        with torch.autocast("cuda", enabled=False):
            outputs, _ = self.lstm(inputs.float())
        return self.head(self.drop(outputs[:, 1:]))

    def begin(self, features: Features) -> Advance:
        """Decoding a token at a time."""
        _, state = self.lstm(self.image(features[:, :1]))

        def advance(parents: Rows, tokens: Rows) -> NextLogits:
            nonlocal state
            followed = tuple(part[:, parents] for part in state)
            outputs, state = self.lstm(self.words(tokens[:, None]), followed)
            return self.head(outputs[:, 0])

        return advance
