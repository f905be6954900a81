import pytest
import torch
import torch.nn.functional as F

from vitdemo.models.familiarity import FeatureSummary
from vitdemo.training.summary import SetFeatures, summarise


def gaussian_classes(seed, count, width=24, classes=3):
    """The same classes for every seed, with correlated noise."""
    fixed, dice = torch.Generator().manual_seed(0), torch.Generator().manual_seed(seed)
    means = 6 * torch.randn(classes, width, generator=fixed)
    mixing = torch.randn(width, width, generator=fixed) / width**0.5
    targets = torch.arange(count) % classes
    return means[targets] + torch.randn(count, width, generator=dice) @ mixing, targets


def test_the_distance_is_that_of_the_inverted_covariance():
    summary = summarise(SetFeatures(*gaussian_classes(1, 90), gaussian_classes(2, 30)[0]))
    features = gaussian_classes(3, 10)[0]
    covariance = (summary.factors.T @ summary.factors + summary.std.square().diag()).double()
    offsets = (F.normalize(features)[:, None] - summary.means).double()
    squared = torch.einsum("icw,wv,icv->ic", offsets, covariance.inverse(), offsets)
    torch.testing.assert_close(
        summary.distances(features), squared.amin(1).sqrt(), rtol=1e-3, atol=0
    )


@pytest.mark.parametrize(("train", "held_out"), [(300, 200), (90, 0), (60, 6)])
def test_about_one_in_twenty_of_its_own_kind_is_flagged(train, held_out):
    def flagged(seed):
        unseen = gaussian_classes(100 + seed, held_out)[0]
        summary = summarise(SetFeatures(*gaussian_classes(seed, train), unseen))
        new = gaussian_classes(200 + seed, 1000)[0]
        return FeatureSummary((summary,)).unfamiliar(new).float().mean()

    assert 0.02 < sum(map(flagged, range(1, 31))) / 30 < 0.07


def test_images_that_are_all_the_same_stay_familiar():
    features, targets = torch.eye(2, 8).repeat(5, 1), torch.arange(10) % 2
    summary = FeatureSummary((summarise(SetFeatures(features, targets, features[:0])),))
    assert not summary.unfamiliar(features + 1e-6).any()
    assert summary.unfamiliar(torch.ones(1, 8)).all()
