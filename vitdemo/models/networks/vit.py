"""A vision transformer (Dosovitskiy et al. 2021), written to be read from top to bottom.

An image is cut into patches, and each patch becomes a token. In every block the tokens first read
one another, by attention, and then each is reworked alone, by an MLP. The head reads one extra
token, CLS, which belongs to no patch.

The parts have timm's names, so every tool treats it as it treats a timm ViT.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.errors import InputError
from vitdemo.models.networks.depthwise import DepthwiseMix

Images = Float[Tensor, "batch channels h w"]
Tokens = Float[Tensor, "batch tokens width"]
PerHead = Float[Tensor, "batch heads tokens head_width"]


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
    """One matrix turns the pixels of any patch into a token."""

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


def attention(query: PerHead, key: PerHead, value: PerHead) -> PerHead:
    """Each token takes a mix of all tokens' values: most from those whose key fits its query."""
    scores = query @ key.mT  # (batch, heads, tokens, tokens): row i is what token i asks for
    scores = scores / math.sqrt(query.shape[-1])  # else wide heads would saturate the softmax
    weights = scores.softmax(dim=-1)  # each row adds up to 1
    return weights @ value


class SelfAttention(nn.Module):
    """Several heads attend side by side, each in its own slice of the width."""

    fused_attn = True  # torch's kernel gives what `attention` gives, in less time and memory

    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        self.num_heads = config.heads
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.proj = nn.Linear(config.width, config.width)

    def forward(self, tokens: Tokens) -> Tokens:
        qkv = self.qkv(tokens).unflatten(-1, (3, self.num_heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        attend = F.scaled_dot_product_attention if self.fused_attn else attention
        mixed = attend(query, key, value)
        return self.proj(mixed.transpose(1, 2).flatten(2))  # the heads, joined again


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
    """Attention and the MLP each add to a token, so that its old content passes through too."""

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
        if self.pos_embed is not None:  # attention alone cannot tell where a patch lies
            tokens = tokens + self.pos_embed
        return self.norm(self.blocks(self.drop(tokens)))

    def forward_head(self, tokens: Tokens, pre_logits: bool = False) -> Tensor:
        """The logits, from CLS alone. With `pre_logits`, what the head's last layer reads."""
        cls = tokens[:, 0]
        if not pre_logits:
            return self.head(cls)
        return self.head[:-1](cls) if isinstance(self.head, nn.Sequential) else cls

    def forward(self, images: Images) -> Float[Tensor, "batch classes"]:
        return self.forward_head(self.forward_features(images))
