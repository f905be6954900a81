"""Small models whose gradients mislead, trained in seconds on scikit-learn's digits."""

from functools import cache

import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch import nn

import vitdemo

SIDE = 16
SPLITS = {"train": slice(0, 1000), "val": slice(1000, 1397), "test": slice(1397, None)}


@cache
def digits(split):
    data = load_digits()
    order = torch.randperm(len(data.target), generator=torch.Generator().manual_seed(0))
    small = torch.tensor(data.images, dtype=torch.float32)[:, None] / 16
    # Enlarged, with the contrast of pen on paper.
    pixels = (8 * F.interpolate(small, SIDE, mode="bilinear") - 3.5).clamp(0, 1)
    rows = order[SPLITS[split]]
    return (pixels[rows] * 255).round() / 255, torch.tensor(data.target)[rows]


class Rounding(nn.Module):
    """Eight shades of grey. Its gradient is zero everywhere."""

    def forward(self, pixels):
        return (pixels * 7).round() / 7


def _trained(radius, epochs):
    """On images that one step of FGSM has moved by `radius`, with no random start."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        network = nn.Sequential(
            *(nn.Conv2d(1, 8, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(8, 16, 4, 2, 1), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(SIDE**2, 64), nn.ReLU(), nn.Linear(64, 10)),
        )
        optimiser = torch.optim.Adam(network.parameters(), 1e-2)
        pixels, classes = digits("train")
        for epoch in range(epochs):
            length = radius * min(1, (epoch + 1) / 10)
            for rows in torch.randperm(len(pixels)).split(50):
                clean = pixels[rows].requires_grad_()
                loss = F.cross_entropy(network(clean), classes[rows])
                (gradient,) = torch.autograd.grad(loss, clean)
                attacked = (clean.detach() + length * gradient.sign()).clamp(0, 1)
                optimiser.zero_grad()
                F.cross_entropy(network(attacked), classes[rows]).backward()
                optimiser.step()
    return network


def _wrapped(network):
    return vitdemo.wrap(network, list("0123456789"), size=SIDE, channels=1, device="cpu")


@cache
def single_step():
    """It learns to bend its loss around each image, so that a gradient leads nowhere."""
    return _wrapped(_trained(0.3, 100))


@cache
def honest():
    return _wrapped(_trained(0.0, 5))


@cache
def rounding():
    return _wrapped(nn.Sequential(Rounding(), _trained(0.0, 5)))
