"""Tiny ViTs as the tutorials write them. Each keeps its attention weights, as its own oracle."""

import torch
import torch.nn.functional as F
from torch import nn

from tests.tiny import stir

WIDTH, HEADS, DEPTH = 16, 2, 2


class TorchAttention(nn.Module):
    def __init__(self, batch_first):
        super().__init__()
        self.inner = nn.MultiheadAttention(WIDTH, HEADS, batch_first=batch_first)

    def forward(self, x):
        mixed, self.weights = self.inner(x, x, x, average_attn_weights=False)
        return mixed


class WrittenOut(nn.Module):
    def __init__(self, style):
        super().__init__()
        self.style = style
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.softmax = nn.Softmax(dim=-1)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        scale = q.shape[-1] ** -0.5
        if self.style == "matmul":
            self.weights = F.softmax(q @ k.transpose(-2, -1) * scale, dim=-1)
            mixed = self.weights @ v
        elif self.style == "einsum":
            self.weights = self.softmax(torch.einsum("bhid,bhjd->bhij", q, k) * scale)
            mixed = torch.einsum("bhij,bhjd->bhid", self.weights, v)
        else:
            scores = (q[:, head] @ k[:, head].mT * scale for head in range(HEADS))
            each = [torch.softmax(head, -1) for head in scores]
            self.weights = torch.stack(each, 1)
            mixed = torch.stack([each[head] @ v[:, head] for head in range(HEADS)], 1)
        return self.out(mixed.transpose(1, 2).flatten(2))


def mlp():
    return nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 32), nn.GELU(), nn.Linear(32, WIDTH))


class Block(nn.Module):
    def __init__(self, attention):
        super().__init__()
        self.norm, self.attention, self.mlp = nn.LayerNorm(WIDTH), attention, mlp()

    def forward(self, x):
        x = x + self.attention(self.norm(x))
        return x + self.mlp(x)


class AddedOutside(nn.Module):
    """No module holds a whole layer."""

    def __init__(self, attentions):
        super().__init__()
        pairs = ([nn.Sequential(nn.LayerNorm(WIDTH), each), mlp()] for each in attentions)
        self.layers = nn.ModuleList(nn.ModuleList(pair) for pair in pairs)

    def forward(self, x):
        for attention, feed_forward in self.layers:
            x = attention(x) + x
            x = feed_forward(x) + x
        return x


ATTENTIONS = {
    "batch first": lambda: TorchAttention(batch_first=True),
    "tokens first": lambda: TorchAttention(batch_first=False),
    "matmul": lambda: WrittenOut("matmul"),
    "einsum": lambda: WrittenOut("einsum"),
    "head by head": lambda: WrittenOut("head by head"),
    "added outside": lambda: WrittenOut("matmul"),
}


class StudentViT(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.tokens_first = kind == "tokens first"
        self.attentions = [ATTENTIONS[kind]() for _ in range(DEPTH)]
        self.project, self.head = nn.Linear(3 * 8 * 8, WIDTH), nn.Linear(WIDTH, 3)
        self.cls = nn.Parameter(torch.randn(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.randn(1, 17, WIDTH))
        if kind == "added outside":
            self.encoder = AddedOutside(self.attentions)
        else:
            self.encoder = nn.Sequential(*map(Block, self.attentions))

    def forward(self, pixels):
        patches = self.project(F.unfold(pixels, 8, stride=8).mT)
        x = torch.cat([self.cls.expand(len(pixels), -1, -1), patches], 1) + self.positions
        if self.tokens_first:
            return self.head(self.encoder(x.transpose(0, 1))[0])
        return self.head(self.encoder(x)[:, 0])


def student_vit(kind):
    torch.manual_seed(0)
    return stir(StudentViT(kind))
