"""Small modules, drawn at random from the ways in which people write them.

Each gives its own forward pass's probabilities, or is refused by name.
"""

import random
from collections import namedtuple
from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F
import torchvision
import transformers as hf
from torch import nn

import vitdemo
from tests import families, tiny
from vitdemo.explanations.methods import usable_methods

WIDTH = 7  # of the features, and never the number of classes
Pair = namedtuple("Pair", "embedding logits")


@dataclass
class Record:
    features: torch.Tensor
    scores: torch.Tensor


def exact_softmax(logits):
    return logits.exp() / logits.exp().sum(1, keepdim=True)


def as_two_classes(yes):
    return torch.cat([1 - yes, yes], 1) if yes.shape[1] == 1 else yes


def from_logits(logits):
    return as_two_classes(logits.sigmoid()) if logits.shape[1] == 1 else logits.softmax(1)


# What a module makes of its two heads' logits, and the probabilities that this stands for.
ENDINGS = {
    "logits": (lambda a, b: a, from_logits),
    "small positive logits": (lambda a, b: 0.5 + 0.01 * a, from_logits),
    "logits after a ReLU": (lambda a, b: (0.2 + 0.01 * a).relu(), from_logits),
    "sigmoid": (lambda a, b: a.sigmoid(), as_two_classes),
    "mean of sigmoids": (lambda a, b: (a.sigmoid() + b.sigmoid()) / 2, as_two_classes),
    "sigmoid by hand": (lambda a, b: 1 / (1 + (-a).exp()), as_two_classes),
}
OF_SEVERAL_CLASSES = {
    "softmax": (lambda a, b: a.softmax(1), lambda p: p),
    "clamped softmax": (lambda a, b: F.softmax(a, -1).clamp(1e-7, 1), lambda p: p),
    "softmax by hand": (lambda a, b: exact_softmax(a), lambda p: p),
    "log-softmax": (lambda a, b: a.log_softmax(1), torch.exp),
    "mean of softmaxes": (lambda a, b: (a.softmax(1) + b.softmax(1)) / 2, lambda p: p),
    "sum of softmaxes": (lambda a, b: a.softmax(1) + b.softmax(1), lambda p: p / 2),
    "percentages": (lambda a, b: 100 * a.softmax(1), lambda p: p / 100),
}
SHAPES = [
    lambda scores: scores,
    lambda scores: scores.squeeze(),
    lambda scores: scores.squeeze(1),
    lambda scores: scores[:, None],
    lambda scores: scores[..., None, None],
    lambda scores: scores.double(),
]
PACKINGS = [
    lambda scores, features, mask: scores,
    lambda scores, features, mask: [scores],
    lambda scores, features, mask: (scores, features),
    lambda scores, features, mask: (features, (mask, scores), None),
    lambda scores, features, mask: {"out": scores, "loss": features.sum()},
    lambda scores, features, mask: (features.argmax(1), scores),
    lambda scores, features, mask: Pair(features, scores),
    lambda scores, features, mask: Record(features, scores),
]


class Drawn(nn.Module):
    def __init__(self, seed):
        super().__init__()
        choose = random.Random(seed).choice
        torch.manual_seed(seed)
        self.channels, self.size = choose([1, 3]), choose([(16, 16), (16, 24), (21, 13)])
        self.outputs = choose([1, 2, 3, 5])
        endings = ENDINGS | (OF_SEVERAL_CLASSES if self.outputs > 1 else {})
        self.ending = list(endings)[seed % len(endings)]
        self.end, self.meaning = endings[self.ending]
        self.shape, self.pack = choose(SHAPES), choose(PACKINGS)
        self.batches = choose(["any", "any", "one", "several"])

        self.body = nn.Sequential(
            nn.Conv2d(self.channels, 6, 3, 2, 1),
            choose([nn.BatchNorm2d(6), nn.GroupNorm(2, 6), nn.Dropout2d()]),
            nn.ReLU(inplace=True),
            nn.Conv2d(6, WIDTH, 3, choose([1, 2]), 1),
            choose([nn.GELU(), nn.Tanh()]),
        )
        self.first = nn.Linear(WIDTH, self.outputs, bias=choose([True, False]))
        self.second = nn.Linear(WIDTH, self.outputs)
        self.side = nn.Conv2d(WIDTH, 4, 1)

    def scores(self, grid):
        features = 4 * grid.mean((2, 3))
        return self.end(self.first(features), self.second(features))

    def forward(self, pixels):
        grid = self.body(pixels.sub_(0.5))
        if self.batches == "one":
            grid = grid.view(1, *grid.shape[1:])
        if self.batches == "several":
            grid.mean((2, 3)).squeeze().softmax(1)
        return self.pack(self.shape(self.scores(grid)), grid.mean((2, 3)), self.side(grid))


@pytest.mark.parametrize("seed", range(78))
def test_a_module_gives_its_own_probabilities_and_its_last_grid(seed):
    module = Drawn(seed)
    labels = list("abcde")[: max(2, module.outputs)]
    model = vitdemo.wrap(module, labels, size=module.size, channels=module.channels)
    pixels = torch.rand(4, module.channels, *module.size) * torch.rand(4, 1, 1, 1)
    grid = module.eval().body(pixels - 0.5)
    wanted = module.meaning(module.scores(grid))
    for count in (1, 3, 4):
        found = model.probabilities(model(pixels[:count]))
        torch.testing.assert_close(found, wanted[:count], atol=1e-5, rtol=0, msg=module.ending)
    assert not model.random
    features, _ = model.feature_map(pixels[:1])
    torch.testing.assert_close(features[:1], grid[:1])


def net(forward, **parts):
    torch.manual_seed(0)
    module = type("Net", (nn.Module,), {"forward": forward})()
    usual = {"conv": nn.Conv2d(3, 4, 4, 4), "other": nn.Conv2d(3, 4, 4, 4), "fc": nn.Linear(4, 3)}
    for name, part in (usual | parts).items():
        module.add_module(name, part)
    return families.lively(module)


def logits(self, pixels):
    return self.fc(self.conv(pixels).relu().mean((2, 3)))


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (lambda s, x: logits(s, x).softmax(0), "other images in its batch"),
        (lambda s, x: logits(s, 10 * (x - x.mean())), "other images in its batch"),
        (lambda s, x: logits(s, x).mT, "other images in its batch"),
        (lambda s, x: logits(s, x).mean(0), "other outputs"),
        (lambda s, x: logits(s, x).mean(0, keepdim=True), "as many rows as images"),
        (lambda s, x: s.fc(x.reshape(-1, 256)[:, :4]), "channels=1"),
        (lambda s, x: s.conv(x), "as many rows as images"),
        (lambda s, x: logits(s, x).argmax(1), "before any argmax"),
        (lambda s, x: logits(s, x).tolist(), "no tensor"),
        (lambda s, x: (logits(s, x), logits(s, 1 - x)), "Which output"),
        (lambda s, x: s.fc(x), "fails on an input"),
    ],
)
def test_a_module_without_one_answer_for_each_image_is_refused_by_name(forward, cause):
    with pytest.raises(vitdemo.InputError, match=cause) as refusal:
        vitdemo.wrap(net(forward), tiny.LABELS, size=16)
    assert "Net" in str(refusal.value)


def test_a_module_that_rounds_by_its_batch_gets_one_image_at_a_time():
    module, pixels = net(lambda s, x: logits(s, x + 0.02 * x.mean())), tiny.photos(3, size=16)
    alone = torch.cat([module(image[None]) for image in pixels])
    torch.testing.assert_close(vitdemo.wrap(module, size=16)(pixels), alone)


def test_probabilities_beside_their_logits_tell_what_the_logits_mean():
    module = net(lambda s, x: {"logits": (z := logits(s, x)), "scores": z.sigmoid()})
    model, pixels = vitdemo.wrap(module, size=16), tiny.photos(2, size=16)
    assert model.multi_label
    torch.testing.assert_close(model(pixels), module(pixels)["logits"])


@pytest.mark.parametrize("ending", [nn.Softmax(1), nn.LogSoftmax(1), nn.Sigmoid()])
def test_a_confident_module_keeps_its_own_logits(ending):
    module, pixels = net(lambda s, x: 100 * logits(s, x)), tiny.photos(2, size=16)
    model = vitdemo.wrap(nn.Sequential(module, ending), size=16)
    torch.testing.assert_close(model(pixels), module(pixels))


@pytest.mark.parametrize(
    "forward",
    [
        lambda s, x: F.dropout(logits(s, x)),
        lambda s, x: logits(s, x.flip(3) if random.random() < 0.5 else x * x),
        lambda s, x: logits(s, x + 0.01 * torch.randn_like(x)).softmax(1),
    ],
)
def test_a_random_module_is_known_as_such(forward):
    random.seed(0)
    assert vitdemo.wrap(net(forward), size=16).random


def test_a_head_that_reads_two_grids_has_no_grad_cam():
    module = net(lambda s, x: logits(s, x) + s.fc(s.other(x).mean((2, 3))))
    assert "grad-cam" not in usable_methods(vitdemo.wrap(module, size=16))


def test_a_gate_is_not_taken_for_the_last_grid():
    def forward(self, pixels):
        grid = self.conv(pixels)
        return self.fc((grid * self.gate(grid).sigmoid()).mean((2, 3)))

    model = vitdemo.wrap(net(forward, gate=nn.Conv2d(4, 1, 1)), size=16)
    assert model.last_grid.layer == "network.conv"


@pytest.mark.parametrize("library", ["torchvision", "transformers"])
def test_a_swins_grid_is_its_last_stage(library):
    if library == "torchvision":
        module = torchvision.models.SwinTransformer(
            [4, 4], 8, [1, 1], [1, 2], [4, 4], num_classes=3
        )
        norm = module.norm
    else:
        sizes = {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 4}
        module = hf.SwinForImageClassification(hf.SwinConfig(image_size=64, **sizes))
        norm = module.swin.layernorm
    model, seen = vitdemo.wrap(families.lively(module), size=64, mean=0, std=1), []
    norm.register_forward_hook(lambda _layer, _inputs, output: seen.append(output))
    module(model.noise())
    features, _ = model.feature_map(model.noise())
    torch.testing.assert_close(features, seen[0].reshape(1, 8, 8, 16).permute(0, 3, 1, 2))


def test_a_module_can_be_made_and_wrapped_in_inference_mode():
    def wrapped():
        torch.manual_seed(0)
        module = nn.Sequential(nn.Conv2d(3, 4, 4, 4), nn.BatchNorm2d(4), nn.Flatten())
        return vitdemo.wrap(module.append(nn.Linear(64, 3)), size=16)

    expected = vitdemo.explain(wrapped(), tiny.noise(), "grad-cam").map
    with torch.inference_mode():
        model = wrapped()
    assert expected.any()
    torch.testing.assert_close(vitdemo.explain(model, tiny.noise(), "grad-cam").map, expected)
