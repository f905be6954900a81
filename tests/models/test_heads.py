"""One logit, and a sigmoid for each label, through every verb. And heads that give no numbers."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import vitdemo
from tests import tiny
from vitdemo.explanations.catalog import METHODS
from vitdemo.explanations.methods import usable_methods


def tints(*colours):
    return torch.tensor(colours).view(-1, 3, 1, 1).expand(-1, 3, 8, 8)


def channel_means(*ending):
    """Each logit is 10 times a channel's mean, less 5."""
    linear = nn.Linear(3, 3)
    linear.load_state_dict({"weight": 10 * torch.eye(3), "bias": torch.full((3,), -5.0)})
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), linear, *ending)


@pytest.mark.parametrize("told", [True, False])
def test_a_multi_label_model_is_right_when_its_label_alone_is_on(told):
    module = channel_means() if told else channel_means(nn.Sigmoid())
    model = vitdemo.wrap(module, tiny.LABELS, size=8, multi_label=told or None)
    pixels = tints((0.55, 0.1, 0.1), (0.9, 0.48, 0.1), (0.9, 0.6, 0.1), (0.4, 0.1, 0.1))
    logits, data = channel_means()(pixels), (pixels, [0] * 4)
    scores = [each.probability for each in vitdemo.classify(model, pixels[2]).top]
    assert scores == pytest.approx(logits[2].sigmoid().tolist(), abs=1e-5)
    found, wanted = vitdemo.evaluate(model, data), torch.tensor([[1.0, 0, 0]] * 4)
    assert found.accuracy == 0.5
    assert found.loss == pytest.approx(
        F.binary_cross_entropy_with_logits(logits, wanted).item(), abs=1e-4
    )
    # Green comes on at 0.02 (5.1/255), and red goes off at 0.05, long before either would lead.
    curve = vitdemo.attack(model, data, [5, 6, 12, 13]).curve
    assert [point.accuracy for point in curve] == [0.5, 0.5, 0.25, 0.25, 0]
    assert vitdemo.audit(model, data).mistakes[0].predicted == "no label, or several"


def test_the_first_class_of_one_logit_has_the_map_of_its_negative():
    model, negated = tiny.vit(labels=("sick",)), tiny.vit(labels=("sick",))
    negated.network.head.weight.neg_()
    by_class = {method for method in usable_methods(model) if METHODS[method].needs_class}
    for method in by_class - {"smoothgrad"}:
        healthy = vitdemo.explain(model, tiny.noise(), method, "not sick").map
        assert healthy.std() > 0, method
        torch.testing.assert_close(
            healthy,
            vitdemo.explain(negated, tiny.noise(), method, "sick").map,
            atol=1e-5,
            rtol=1e-3,
        )


class Root(nn.Module):
    def forward(self, logits):
        return (logits + 1).sqrt()


def test_a_broken_model_is_named_by_every_verb():
    module = channel_means()
    module[2].weight.data[0, 0] = torch.nan
    with pytest.raises(
        vitdemo.InputError, match=r"broken: it has NaN or infinite weights in 2\.weight"
    ):
        vitdemo.wrap(module, size=8)
    model, dark = vitdemo.wrap(channel_means(Root()), size=8), tints((0.1, 0.1, 0.1))
    for verb, given in (
        (vitdemo.classify, dark),
        (vitdemo.explain, dark),
        (vitdemo.evaluate, (dark, [0])),
        (vitdemo.attack, (dark, [0])),
    ):
        with pytest.raises(vitdemo.InputError, match="is broken: it gives NaN"):
            verb(model, given)
