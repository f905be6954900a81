import pytest
import torch
from torch import nn

import vitdemo
from vitdemo.notices import About


class Channel(nn.Module):
    """It says "yes" where its own channel is bright."""

    def __init__(self, channel, *, hides_gradient=False):
        super().__init__()
        self.channel, self.hides_gradient = channel, hides_gradient

    def forward(self, pixels):
        if self.hides_gradient:
            pixels = (255 * pixels).round() / 255
        lead = 50 * (pixels[:, self.channel].mean((1, 2)) - 0.5)
        return torch.stack([lead, -lead], 1)


def wrapped(channel, **options):
    return vitdemo.wrap(Channel(channel, **options), ["yes", "no"], size=8)


def images(*colours):
    pixels = torch.tensor(colours).float()[..., None, None].expand(-1, 3, 8, 8)
    return pixels, ["yes"] * len(pixels)


@pytest.mark.parametrize(("channels", "leader"), [((0, 1), "first"), ((1, 0), "second")])
def test_the_lead_is_told_from_the_leaders_side(channels, leader):
    data = images(*[(1, 0, 0)] * 9, *[(1, 1, 0)] * 11)
    text = str(vitdemo.compare(*map(wrapped, channels), data))
    assert f"Channel ({leader}) is the better, by 45.0 points (95% interval 18.5 to 63.3" in text


def test_a_masked_gradient_is_named_beside_the_curves(tmp_path):
    models = wrapped(0), wrapped(0, hides_gradient=True)
    found = vitdemo.compare(*models, images(*[(0.52, 0, 0)] * 4), out=tmp_path / "both.html")
    (masked,) = (notice for notice in found.notices if notice.kind is About.MASKED_GRADIENTS)
    assert masked.startswith("Channel (second): ")
    assert masked in found._message().warnings
    assert [curve[-1].accuracy for curve in found.evidence.curves] == [0, 0]
    assert [each["model"] for each in found.record["models"]] == ["Channel", "Channel"]
