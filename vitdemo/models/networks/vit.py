"""A vision transformer (Dosovitskiy et al. 2021), written to be read from top to bottom.

The parts have timm's names, so every tool treats it as it treats a timm ViT.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.errors import InputError

Images = Float[Tensor, "batch channels h w"]
Tokens = Float[Tensor, "batch tokens width"]


@dataclass(frozen=True)
class ViTConfig:
    size: int = 32
    patch: int = 4
    width: int = 128
    depth: int = 5
    heads: int = 4
    mlp_ratio: int = 2
    dropout: float = 0.0
    post_norm: bool = False  # normalise after each residual sum, as the first Transformer did
    positions: bool = True
    depthwise: bool = False  # let the MLP see neighbouring patches (LocalViT, Li et al. 2021)
    mlp_head: bool = False  # the paper's head for pre-training, with one hidden layer

    def __post_init__(self) -> None:
        if self.size % self.patch:
            raise InputError(f"Patches of {self.patch} px do not tile an image of {self.size} px.")
        if self.width % self.heads:
            raise InputError(f"A width of {self.width} does not divide among {self.heads} heads.")


def img_to_patch(images: Images, patch: int, *, flatten: bool = True) -> Tensor:
    """Patches in reading order: (batch, N, C·P·P), or (batch, N, C, P, P) when not flattened."""
    batch, channels, height, width = images.shape
    cut = images.reshape(batch, channels, height // patch, patch, width // patch, patch)
    patches = cut.permute(0, 2, 4, 1, 3, 5).flatten(1, 2)
    return patches.flatten(2) if flatten else patches


class PatchEmbedding(nn.Module):
    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.patch_size = (config.patch, config.patch)
        self.grid_size = (config.size // config.patch,) * 2
        self.proj = nn.Linear(3 * config.patch**2, config.width)

    def forward(self, images: Images) -> Tokens:
        # Kept in float32 under mixed precision, which would round a faint change of pixels away.
        with torch.autocast(images.device.type, enabled=False):
            patches = img_to_patch(images, self.patch_size[0])
            return F.linear(patches, self.proj.weight.float(), self.proj.bias)


class SelfAttention(nn.Module):
    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.num_heads = config.heads
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.proj = nn.Linear(config.width, config.width)

    def forward(self, tokens: Tokens) -> Tokens:
        qkv = self.qkv(tokens).unflatten(-1, (3, self.num_heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)  # each (batch, heads, tokens, head width)
        mixed = F.scaled_dot_product_attention(query, key, value)  # softmax(Q Kᵀ / √d) V
        return self.proj(mixed.transpose(1, 2).flatten(2))


class DepthwiseMix(nn.Module):
    """Adds to each patch a 3 x 3 filter of its neighbours. CLS has none, and passes through."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.conv = nn.Conv2d(width, width, 3, padding=1, groups=width)

    def forward(self, tokens: Tokens) -> Tokens:
        grid = tokens[:, 1:].unflatten(1, (self.side, self.side)).contiguous().permute(0, 3, 1, 2)
        neighbours = self.conv(grid).permute(0, 2, 3, 1).flatten(1, 2)
        return tokens + F.pad(neighbours, (0, 0, 1, 0))


class MLP(nn.Module):
    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        hidden, side = config.width * config.mlp_ratio, config.size // config.patch
        self.fc1 = nn.Linear(config.width, hidden)
        self.mix = DepthwiseMix(hidden, side) if config.depthwise else nn.Identity()
        self.drop = nn.Dropout(config.dropout)
        self.fc2 = nn.Linear(hidden, config.width)

    def forward(self, tokens: Tokens) -> Tokens:
        return self.fc2(self.drop(F.gelu(self.mix(self.fc1(tokens)))))


class Block(nn.Module):
    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.post_norm = config.post_norm
        self.norm1 = nn.LayerNorm(config.width, eps=1e-6)
        self.attn = SelfAttention(config)
        self.norm2 = nn.LayerNorm(config.width, eps=1e-6)
        self.mlp = MLP(config)
        self.drop = nn.Dropout(config.dropout)

    def forward(self, tokens: Tokens) -> Tokens:
        if self.post_norm:
            tokens = self.norm1(tokens + self.drop(self.attn(tokens)))
            return self.norm2(tokens + self.drop(self.mlp(tokens)))
        tokens = tokens + self.drop(self.attn(self.norm1(tokens)))
        return tokens + self.drop(self.mlp(self.norm2(tokens)))


class ViT(nn.Module):
    num_prefix_tokens = 1
    global_pool = "token"

    def __init__(self, config: ViTConfig, classes: int) -> None:
        super().__init__()
        self.config = config
        width, tokens = config.width, 1 + (config.size // config.patch) ** 2
        self.patch_embed = PatchEmbedding(config)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        positions = nn.Parameter(0.1 * torch.randn(1, tokens, width))
        self.pos_embed = positions if config.positions else None
        self.drop = nn.Dropout(config.dropout)
        self.blocks = nn.Sequential(*(Block(config) for _ in range(config.depth)))
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.head: nn.Module = nn.Linear(width, classes)
        if config.mlp_head:
            self.head = nn.Sequential(nn.Linear(width, width), nn.Tanh(), self.head)

    def reset_classifier(self, classes: int) -> None:
        """For fine-tuning, a linear head that starts at zero takes the old head's place."""
        self.head = nn.Linear(self.config.width, classes)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def get_classifier(self) -> nn.Module:
        return self.head

    def forward_features(self, images: Images) -> Tokens:
        patches = self.patch_embed(images)
        tokens = torch.cat([self.cls_token.expand(len(images), -1, -1), patches], dim=1)
        if self.pos_embed is not None:
            tokens = tokens + self.pos_embed
        return self.norm(self.blocks(self.drop(tokens)))

    def forward_head(self, tokens: Tokens) -> Float[Tensor, "batch classes"]:
        return self.head(tokens[:, 0])

    def forward(self, images: Images) -> Float[Tensor, "batch classes"]:
        return self.forward_head(self.forward_features(images))
