import pytest
import torch
import torch.nn.functional as F

from tests import tiny
from vitdemo.data.labelled import open_set
from vitdemo.training.classifier_task import LABEL_SMOOTHING, ClassifierTask
from vitdemo.training.mixing import Mixing
from vitdemo.training.recipe import Recipe
from vitdemo.training.sets import TrainingSet, classes_for


@pytest.mark.parametrize(("seed", "width"), [(0, 4), (1, 7), (2, 32), (3, 33)])
def test_the_partners_part_of_the_label_is_its_part_of_the_pixels(seed, width):
    mixing = Mixing.draw(400, 0.6, torch.Generator().manual_seed(seed))
    black, white = torch.zeros(400, 3, 5, width), torch.ones(400, 3, 5, width)
    mixed, parts = mixing.apply(torch.arange(400), black, white)
    torch.testing.assert_close(mixed.mean((1, 2, 3)), parts)
    assert parts.max() < 0.5
    assert (mixing.amounts > 0).float().mean() == pytest.approx(0.6, abs=0.08)
    assert set(mixed[mixing.strips].unique().tolist()) == {0, 1}
    assert mixed[~mixing.strips].std((1, 2, 3)).max() < 1e-6


def test_the_loss_weighs_both_labels_until_the_last_fifth(colours):
    data, recipe = open_set(colours), Recipe(augment="none", mix=1)
    sets = [TrainingSet("colours", data, data)]
    task = ClassifierTask(tiny.vit("own"), recipe, sets, classes_for(sets, None))
    rows = torch.arange(len(data))
    labels = F.one_hot(task.targets[rows]).float()
    logits = torch.randn(labels.shape, generator=torch.Generator().manual_seed(0))

    def assert_loss_is_of(soft):
        wanted = F.cross_entropy(logits, soft, reduction="none", label_smoothing=LABEL_SMOOTHING)
        torch.testing.assert_close(task.losses(lambda _: logits, rows), wanted)

    task.begin_epoch(torch.Generator().manual_seed(0), 0.75)
    _, parts = task.mixing.apply(rows, *[task.inputs[rows].float()] * 2)
    assert parts.max() > 0.25
    assert_loss_is_of(labels.lerp(labels[task.mixing.partners], parts[:, None]))
    task.begin_epoch(torch.Generator().manual_seed(0), 0.8)
    assert_loss_is_of(labels)
