"""A Transformer decoder (Vaswani et al. 2017), written to be read from top to bottom.

In each block a word first attends to the words before it, and then to the image. Neither's keys
and values change when a word is added, so decoding keeps them in a cache.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from vitdemo.models.captioner import Advance, NextLogits, Rows
from vitdemo.models.encoder import Features

States = Float[Tensor, "rows length width"]
KeysValues = Float[Tensor, "rows 2 heads length head_width"]


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.proj = nn.Linear(width, width)

    def keys_and_values(self, source: States) -> KeysValues:
        return self.key_value(source).unflatten(-1, (2, self.heads, -1)).permute(0, 2, 3, 1, 4)

    def forward(self, words: States, keys_values: KeysValues, *, causal: bool = False) -> States:
        query = self.query(words).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        key, value = keys_values.unbind(1)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=causal)
        return self.proj(mixed.transpose(1, 2).flatten(2))


@dataclass
class Cache:
    """One block's keys and values."""

    image: KeysValues
    words: KeysValues | None = None


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_words = Attention(width, heads)
        self.to_image = Attention(width, heads)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.drop = nn.Dropout(dropout)

    def forward(self, words: States, cache: Cache) -> States:
        """Takes whole captions and an empty cache, or else the one word after those in it."""
        normed, earlier = self.norms[0](words), cache.words
        new = self.to_words.keys_and_values(normed)
        cache.words = new if earlier is None else torch.cat([earlier, new], dim=3)
        # The mask hides later words. A word that comes after the cache has none to hide.
        words = words + self.drop(self.to_words(normed, cache.words, causal=earlier is None))
        words = words + self.drop(self.to_image(self.norms[1](words), cache.image))
        return words + self.drop(self.mlp(self.norms[2](words)))


def sinusoids(positions: Tensor, width: int) -> Float[Tensor, "positions width"]:
    angles = positions[:, None] * 1e-4 ** (
        torch.arange(0, width, 2, device=positions.device) / width
    )
    return torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width]


class TransformerDecoder(nn.Module):
    def __init__(
        self,
        channels: int,
        vocabulary: int,
        dropout: float,
        *,
        side: int,
        width: int,
        depth: int,
        heads: int,
    ) -> None:
        super().__init__()
        self.side, self.width = side, width
        self.image = nn.Sequential(nn.Linear(channels, width), nn.LayerNorm(width))
        self.cells = nn.Parameter(0.1 * torch.randn(1 + side**2, width))  # their positions
        self.words = nn.Embedding(vocabulary, width)
        nn.init.normal_(self.words.weight, std=width**-0.5)
        self.drop = nn.Dropout(dropout)
        self.blocks: Any = nn.ModuleList(Block(width, heads, dropout) for _ in range(depth))
        self.norm = nn.LayerNorm(width)

    def forward(
        self, features: Features, owners: Rows, tokens: Int[Tensor, "rows length"]
    ) -> Float[Tensor, "rows length vocabulary"]:
        """The logits of the token after each of `tokens`. Row i is of the image `owners[i]`."""
        return self._decode(tokens, [Cache(image[owners]) for image in self._read(features)])

    def begin(self, features: Features) -> Advance:
        """Decoding a token at a time."""
        caches = [Cache(image) for image in self._read(features)]
        owners = torch.arange(len(features), device=features.device)

        def advance(parents: Rows, tokens: Rows) -> NextLogits:
            nonlocal owners
            # An image's beams share its keys, so those move only when a row changes its image.
            moved, owners = not torch.equal(owners[parents], owners), owners[parents]
            for cache in caches:
                cache.image = cache.image[parents] if moved else cache.image
                cache.words = None if cache.words is None else cache.words[parents]
            return self._decode(tokens[:, None], caches)[:, 0]

        return advance

    def _read(self, features: Features) -> list[KeysValues]:
        seen = self.drop(self.image(features) + self.cells)
        return [block.to_image.keys_and_values(seen) for block in self.blocks]

    def _decode(self, tokens: Tensor, caches: list[Cache]) -> Tensor:
        first = 0 if caches[0].words is None else caches[0].words.shape[3]
        positions = torch.arange(first, first + tokens.shape[1], device=tokens.device)
        words = self.drop(self.words(tokens) * self.width**0.5 + sinusoids(positions, self.width))
        for block, cache in zip(self.blocks, caches, strict=True):
            words = block(words, cache)
        return F.linear(self.norm(words), self.words.weight)  # the embeddings serve as the head
